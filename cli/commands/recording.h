// No set-up: running pmpd on a temporary database, since only pmpd touches a process.
#pragma once
#include "cli/query/locals.h"
#include "cli/query/source.h"

struct recording {
	int64_t duration_us; // 0 is a single snapshot.
	const char *const *arguments; // More for `pmpd watch`, ending with NULL; or NULL.
	// If set, it is asked about once a second, and true ends the recording early.
	bool (*is_enough)(struct source *source, const struct query *query);
	// If set, it is asked once the time is up, and true goes on for a little longer: on a
	// crowded machine pmpd may take seconds to begin.
	bool (*is_short)(struct source *source, const struct query *query);
	bool is_core; // The arguments are for `pmpd core` instead, and name the file.
	bool whole_commands;
	struct locals **locals; // If not NULL, it gets the values of variables, at the end.
	bool is_silent; // No notice and no progress bar.
};

// Records the query's targets, with a notice and a progress bar on stderr. Ctrl-C ends it early
// and is no error. pmpd's warnings pass through, and its failure becomes the error. The files are
// already deleted when it returns, and go for good when the source is closed.
MUST_USE struct error *recording_run(const struct recording *recording, const struct query *query,
				     struct source **out);

// Becomes `pmpd ARGUMENTS... MORE... TARGETS...`: the one beside this program, or else the one on
// PATH. Both lists end with NULL, and `more` may be NULL.
__attribute__((noreturn)) void recording_exec_pmpd(const char *const *arguments,
						   const char *const *more,
						   const struct selectors *targets);
