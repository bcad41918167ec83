#include "cli/query/watches.h"
#include "cli/query/families.h"

// A snapshot may begin and end in the same instant, and still observed something.
static const char select_watches[] =
	"SELECT process.id, run.id,"
	"  watch.start_us, max(coalesce(end_us, alive_us), watch.start_us + 1) AS until_us,"
	"  end_us IS NULL AND NOT ended AND alive_us > ?3, kind = 'sample', kind = 'import',"
	"  exited_us IS NOT NULL, counter.value"
	" FROM run LEFT JOIN counter ON counter.run = run.id AND counter.name = 'uninspected'"
	" CROSS JOIN watch ON watch.run = run.id"
	" JOIN process ON process.id = watch.process"
	" WHERE alive_us >= ?1 AND watch.start_us < ?2 AND until_us > ?1"
	"  AND watch.start_us BETWEEN 0 AND ?4 AND until_us <= ?4 ORDER BY watch.start_us";

struct error *watches_load(sqlite3 *db, const struct query *query, struct window window,
			   struct watches *out)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(families_clear) struct families families = { db, query };
	struct error *err =
		sql_query(db, &row, select_watches, "iiii", window.since_us, window.until_us,
			  clock_us(CLOCK_REALTIME) - LONGEST_SILENCE_US, WINDOW_ALL.until_us);
	bool wants_host = query_wants_host(query);
	while (!err && sql_next(row, &err)) {
		bool is_host = sqlite3_column_type(row, 8) != SQLITE_NULL;
		if ((wants_host && !is_host) ||
		    !families_include(&families, sqlite3_column_int64(row, 0), &err))
			continue;
		struct watch watch = {
			.process = sqlite3_column_int64(row, 0),
			.run = sqlite3_column_int64(row, 1),
			.window = { sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3) },
			.is_live = sqlite3_column_int(row, 4),
			.is_burst = sqlite3_column_int(row, 5),
			.is_import = sqlite3_column_int(row, 6),
			.exited = sqlite3_column_int(row, 7),
			.is_host = is_host,
			.uninspected = sqlite3_column_int(row, 8),
		};
		PUSH(out, watch);
	}
	return err;
}

struct window watches_extent(const struct watches *watches)
{
	struct window extent = { .since_us = watches->count ? watches->items->window.since_us : 0 };
	FOR_EACH(watch, watches)
		extent.until_us = MAX(extent.until_us, watch->window.until_us);
	return extent;
}
