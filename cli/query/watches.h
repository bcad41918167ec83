// Which processes a database has observed, and when.
#pragma once
#include "cli/query/query.h"
#include "common/store/sql.h"

// pmpd stores a heartbeat every second. One that is killed never marks its run as ended.
#define LONGEST_SILENCE_US (5 * SECOND_US)

// One process in one run. The numbers are row ids.
struct watch {
	int64_t process, run;
	struct window window; // Not clipped. An open one ends at its run's heartbeat.
	bool is_live; // pmpd is at it now.
	bool is_burst; // By `pmpd sample`.
	bool is_import; // By another tool.
	bool is_host; // The run is of the whole host,
	int64_t uninspected; // but for this many processes.
	bool exited; // The process is known to be gone.
};

struct watches {
	struct watch *items;
	size_t count, capacity;
};

// Those of the query's targets that overlap `window`, by start. Start with all zero.
MUST_USE struct error *watches_load(sqlite3 *db, const struct query *query, struct window window,
				    struct watches *out);
// From the first start to the last end; all zero if there are none.
struct window watches_extent(const struct watches *watches);

// Also what `AUTO(watches_clear) struct watches` runs.
static inline void watches_clear_auto(struct watches *watches)
{
	free(watches->items);
	*watches = (struct watches){ 0 };
}
