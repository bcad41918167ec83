// All that a database knows about the progress of a query's threads: what `pmp stuck` judges.
#pragma once
#include "cli/query/query.h"
#include "cli/query/subject.h"
#include "common/store/sql.h"

struct evidence {
	// Each live thread that passes the query's filters, as of its last observation in the
	// window, and the threads that those wait for.
	struct subjects subjects;
	// For each moment at which an episode may have ended, latest first: the threads in it.
	VEC(struct subjects) past;
	struct coverage coverage; // Within the window.
	int64_t at_us; // The last observation, or 0 if there is none.
	int64_t began_us; // Since when the process that is best known has been watched.
	int64_t watched_us; // For how long all of them have. An older hang would have shown.
	const struct process *least_watched; // The one that sets `watched_us`, or NULL.
	bool exited; // Every process is gone. The subjects are as of their last moment.
	bool is_instant; // It is from a core file.
};

// Start with all zero, and clear it even after a failure. `past` gets the episodes that lasted
// `shortest_us`, or none if that is 0. `named` has the targets that the user gave, or is NULL.
MUST_USE struct error *evidence_load(sqlite3 *db, struct catalog *catalog,
				     const struct query *query, const struct selectors *named,
				     int64_t shortest_us, struct evidence *out);
void evidence_clear(struct evidence *evidence);
