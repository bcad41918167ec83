// All that a database knows about the progress of a query's threads: what `pmp stuck` judges.
#pragma once
#include "cli/query/source.h"
#include "cli/query/stored_tasks.h"
#include "cli/query/subject.h"
#include "cli/query/watched.h"

struct evidence {
	// Each live thread that passes the query's filters, as of its last observation in the
	// window, and those that they wait for. Also a thread at each moment when an episode may
	// have ended.
	struct subjects subjects;
	struct coverage coverage; // Within the window.
	int64_t at_us; // The last observation, or 0 if there is none.
	struct watched watched;
	struct queues queues;
	bool is_host; // Some of it is from a recording of the whole host,
	int64_t uninspected; // which had to pass over this many processes.
	bool exited; // Every process is gone. The subjects are as of their last moment.
};

// Start with all zero, and clear it even after a failure. It gets the episodes that lasted
// `shortest_us`, or none if that is 0. `named` has the targets that the user gave, or is NULL.
MUST_USE struct error *evidence_load(const struct source *local, struct catalog *catalog,
				     const struct query *query, const struct selectors *named,
				     int64_t shortest_us, struct evidence *out);
void evidence_clear(struct evidence *evidence);
