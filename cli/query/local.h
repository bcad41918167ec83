// A database file as a source.
#pragma once
#include "cli/query/source.h"
#include "common/map.h"
#include "common/store/sql.h"

// The code is ENOENT if there is no such file.
MUST_USE struct error *local_open(const char *path, struct source **out);
// Takes over a database in memory.
struct source *local_adopt(sqlite3 *db, const char *name);
// The connection behind a source, or NULL for other sources. Only for cli/query, fleet and export.
sqlite3 *local_db(const struct source *source);

static inline bool local_is(const struct source *source)
{
	return local_db(source);
}

// The rest is only advice, so a source that cannot answer gives nothing, or 0.

// Passes each notice once, of those about `processes`, a set of ids.
void local_notices(const struct source *source, const struct map *processes,
		   void (*take)(void *context, const char *text), void *context);
// The window that an import or an export is about.
struct window local_own_window(const struct source *source);
// Whether pmpd has had time to name every frame.
bool local_is_named(const struct source *source);
// How coarsely samples are placed in time there.
int64_t local_longest_bucket_us(const struct source *source, struct window window);

enum recorded {
	RECORDED_NOT,
	RECORDED_IN_BURSTS, // By `pmpd sample`, lately, and the process is not known to be gone.
	RECORDED_LIVE,
};

// Whether pmpd is recording any of the query's targets.
enum recorded local_recorded(const struct source *source, const struct query *query,
			     int64_t burst_age_us);

struct recording_failure {
	const char *cause; // Such as "the disk is full", or NULL if all is well.
	int64_t samples; // Taken but not stored, as far as that is known.
};

// Whether what pmpd samples now fails to reach this source, so that its newest data is not the
// present.
struct recording_failure local_failure(const struct source *source);

// A subquery for the spans that last until ?1 or later, each from `a` to `b`. It does not read the
// millions of short ones that a run may have had before.
#define LOCAL_SPANS "(" SPANS_IN("span") " AND a >= ?1 - " LONG_SPAN_US " UNION ALL " LONG_SPANS ")"
#define LONG_SPANS                                                                                 \
	SPANS_IN("span INDEXED BY long_span")                                                      \
	" AND a < ?1 - " LONG_SPAN_US                                                              \
	" AND (end_us IS NULL OR end_us - span.start_us > " LONG_SPAN_US ")"
#define LONG_SPAN_US "600000000" // As in the index.
#define SPANS_IN(table)                                                                            \
	"SELECT thread, stack, state, rate_hz, span.start_us AS a,"                                \
	" coalesce(end_us, alive_us) AS b FROM run CROSS JOIN " table " ON span.run = run.id"      \
	" WHERE alive_us >= ?1 AND b >= ?1"
