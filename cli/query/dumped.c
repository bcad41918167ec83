#include "cli/query/dumped.h"
#include "cli/query/lookup.h"
#include "cli/query/profile.h"

// The importer marks its runs of dumps with counters.
static const char select_dumps[] =
	"SELECT count(DISTINCT start_us), max(start_us) - min(start_us),"
	"  (SELECT 1 FROM counter WHERE name = 'deadlocked' AND run = (SELECT run FROM watch"
	"   WHERE process = ?1 AND watch.start_us < ?2 ORDER BY watch.start_us DESC))"
	" FROM bucket WHERE run IN (SELECT run FROM watch JOIN counter USING (run)"
	"  WHERE process = ?1 AND name = 'dumps') AND start_us < ?2"
	" AND EXISTS (SELECT 1 FROM sample JOIN thread ON thread.id = thread"
	"  WHERE bucket = bucket.id AND process = ?1 AND ifnull(exited_us, ?2) >= ?2)";

struct error *dumped_load(sqlite3 *db, int64_t process, int64_t at_us, struct dumped *out)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = sql_query(db, &row, select_dumps, "ii", process, at_us);
	while (!err && sql_next(row, &err))
		*out = (struct dumped){ column_bounded(row, 0), column_bounded(row, 1),
					column_bounded(row, 2) };
	return err;
}

struct error *dumped_describe(sqlite3 *db, struct profile *profile)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct window window = profile->query.window;
	struct error *err = sql_query(
		db, &row,
		"SELECT count(DISTINCT start_us), max(length_us) FROM counter CROSS JOIN bucket"
		" USING (run) WHERE name = 'dumps' AND start_us < ?2 AND start_us + length_us > ?1",
		"ii", window.since_us, window.until_us);
	while (!err && sql_next(row, &err)) {
		profile->dumps = column_bounded(row, 0);
		if (profile->dumps == 1 &&
		    profile_sampled_us(profile) <= (double)column_bounded(row, 1))
			profile->thread_us = profile_sampled_us(profile);
	}
	// A dump of goroutines has no threads to show instead.
	profile->query.with_tasks |= profile->dumps > 0;
	return err;
}
