// From the common options to a source and a complete query: which database, which window, and
// whether to record first.
#pragma once
#include "cli/commands/command.h"
#include "cli/commands/recording.h"
#include "cli/query/profile.h"

#define DEFAULT_WINDOW_US (5 * MINUTE_US)

// How a command differs from the usual. All zero is the usual.
struct session_plan {
	// Record the TARGET like this if nothing else is, and no database or time was given.
	const struct recording *recording;
	// Bursts of `pmpd sample` that are no older than this count as recording it.
	int64_t burst_age_us;
	int64_t around_us; // The window centred on --at. If 0, the bucket that contains it.
	bool shows_idle; // It needs the names of idle threads' frames, even with no TARGET.
	bool allow_empty; // It is no error if the TARGET was never recorded.
};

struct session {
	struct source *source;
	struct query query; // It borrows from the invocation.
	struct window extent; // From the first to the last observation of the TARGET.
	bool is_temporary; // It was recorded just now, and the window is all of it.
	bool is_extract; // It is an export or an import, which is about one past window.
	bool is_live; // pmpd is recording the TARGET.
	struct rules *rules;
	struct locals *locals; // With --locals, of a core or a snapshot; or NULL.
};

// `plan` may be NULL. The code is ENOENT if there is no database, and ESRCH if the TARGET is not
// in it. A window in which nothing was sampled is no error.
MUST_USE struct error *session_open(struct invocation *call, const struct session_plan *plan,
				    struct session **out);
// The error that `allow_empty` held back.
RETURNS_ERROR struct error *session_never_recorded(const struct session *session,
						   const struct invocation *call);
void session_close(struct session *session); // Accepts NULL.
DEFINE_AUTO(struct session *, session_close)

// For commands that keep their words and take a FUNCTION beside their targets: sets *function to
// the word that is not a PID or the name of a recorded process, or NULL, and opens the session.
MUST_USE struct error *session_open_with_function(struct invocation *call, bool required,
						  const char **function, struct session **out);

// Takes a snapshot of the query's targets as they are now, and sets `source` and `locals`.
MUST_USE struct error *session_record_locals(struct session *session, bool whole_commands);
