#include "cli/query/idle_names.h"
#include "cli/query/local.h"
#include "cli/query/watches.h"
#include "common/store/locks.h"

#define PATIENCE_US (10 * SECOND_US)
#define POLL_US (50 * MILLISECOND_US)
enum {
	MOST_REQUESTS = 256 // Each costs more than the last, so the next is for every process.
};

static const char select_unnamed[] =
	"SELECT pid FROM process JOIN thread ON thread.process = process.id"
	" JOIN latest ON latest.thread = thread.id JOIN stack ON stack.id = latest.stack,"
	" json_each(locations) JOIN location ON location.id = value"
	" WHERE process.id = ? AND symbol_quality < 0 LIMIT 1";

// The pid of a process that lacks names, or else 0.
static pid_t find_unnamed(sqlite3 *db, int64_t process)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	int64_t pid = 0;
	error_free(sql_query(db, &row, select_unnamed, "i", process) ?: sql_run(row, &pid));
	return (pid_t)pid;
}

void idle_names_ask(const struct source *source, const struct query *query)
{
	sqlite3 *db = local_db(source);
	int64_t any_held = false;
	if (db && locks_any_recorder(source->name))
		error_free(sql_integer(db,
				       "SELECT EXISTS (SELECT 1 FROM module CROSS JOIN location ON"
				       " module = module.id AND location.symbol_quality = -2)",
				       &any_held));
	if (!any_held)
		return;
	AUTO(watches_clear) struct watches watches = { 0 };
	AUTO(close) int request = -1;
	error_free(watches_load(db, query, query->window, &watches));
	size_t requests = 0;
	FOR_EACH(watch, &watches) {
		pid_t pid = watch->is_live && watch->is_host ? find_unnamed(db, watch->process) : 0;
		watch->is_live =
			pid && locks_want_names(source->name, ++requests > MOST_REQUESTS ? 0 : pid,
						&request);
	}
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + PATIENCE_US;
	FOR_EACH(watch, &watches)
		while (watch->is_live && find_unnamed(db, watch->process) &&
		       clock_us(CLOCK_MONOTONIC) < deadline_us)
			usleep(POLL_US);
}
