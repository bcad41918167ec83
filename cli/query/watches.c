#include "cli/query/watches.h"

// A snapshot may begin and end in the same instant, and still observed something.
static const char select_watches[] =
	"SELECT process.pid, name, executable, command, cgroups, process.id, run.id,"
	"  watch.start_us, max(coalesce(end_us, alive_us), watch.start_us + 1) AS until_us,"
	"  end_us IS NULL AND NOT ended AND alive_us > ?3, kind = 'sample', exited_us IS NOT NULL,"
	"  (SELECT path FROM pidfile WHERE pidfile.process = process.id)"
	" FROM run CROSS JOIN watch ON watch.run = run.id"
	" JOIN process ON process.id = watch.process"
	" WHERE alive_us >= ?1 AND watch.start_us < ?2 AND until_us > ?1"
	"  AND watch.start_us BETWEEN 0 AND ?4 AND until_us <= ?4 ORDER BY watch.start_us";

struct error *watches_load(sqlite3 *db, const struct query *query, struct window window,
			   struct watches *out)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err =
		sql_query(db, &row, select_watches, "iiii", window.since_us, window.until_us,
			  clock_us(CLOCK_REALTIME) - LONGEST_SILENCE_US, WINDOW_ALL.until_us);
	while (!err && sql_next(row, &err)) {
		struct selectable process = { sqlite3_column_int(row, 0), sql_text(row, 1),
					      sql_text(row, 2),           sql_text(row, 3),
					      sql_text(row, 4),           sql_text(row, 12) };
		if (!query_wants_process(query, &process))
			continue;
		struct watch watch = {
			.process = sqlite3_column_int64(row, 5),
			.run = sqlite3_column_int64(row, 6),
			.window = { sqlite3_column_int64(row, 7), sqlite3_column_int64(row, 8) },
			.is_live = sqlite3_column_int(row, 9),
			.is_burst = sqlite3_column_int(row, 10),
			.exited = sqlite3_column_int(row, 11),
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
