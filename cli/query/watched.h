// For how long processes have been watched, and so how old a hang in them could have been found.
//
// The answer is that of the process that is least known. One that appeared while pmpd was already
// looking, as a server's workers do, is known for as long as pmpd had been looking.
#pragma once
#include "cli/query/dumped.h"
#include "cli/query/lookup.h"
#include "cli/query/watches.h"

struct watched {
	int64_t length_us;
	const struct process *least; // The one that sets that, or NULL if they all agree.
	int64_t since_us; // Of the one that has been watched for longest.
	int64_t newest_us; // And for shortest.
	bool is_instant; // They are from a core file, or from dumps.
	struct dumped dumped; // Of the one that is in the fewest.
};

// `last` has the last watch of each process, cut off at the moment in question.
MUST_USE struct error *watched_load(sqlite3 *db, struct lookup *lookup, const struct watches *last,
				    struct watched *out);
