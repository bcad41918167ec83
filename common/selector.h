// TARGET on the command line: which processes are meant. pmpd matches selectors against the
// running system, and pmp against the database.
#pragma once
#include "common/alloc.h"
#include "common/error.h"
#include <regex.h>
#include <sys/types.h>

enum selector_kind {
	SELECT_PID,
	SELECT_NAME,
	SELECT_PIDFILE,
	SELECT_UNIT,
	SELECT_CGROUP,
	SELECT_MATCH,
	SELECT_CONTAINER,
	SELECT_ALL, // The whole host.
};

#define SELECT_BY_CGROUPS (1 << SELECT_UNIT | 1 << SELECT_CGROUP | 1 << SELECT_CONTAINER)

struct selector {
	enum selector_kind kind;
	char *text; // As the user gave it.
	// The unit's full name, the cgroup's path within its hierarchy, or the pidfile's real path.
	char *pattern;
	pid_t pid; // For SELECT_PID and SELECT_PIDFILE.
	regex_t *regex; // For SELECT_MATCH.
};

#define SELECT_ALL_TEXT "the host"

// A process is selected if any of these matches.
struct selectors {
	struct selector *items;
	size_t count, capacity;
};

// What a selector looks at, in the form of the process table's columns. Any text may be NULL.
struct selectable {
	pid_t pid;
	const char *name, *executable, *command, *cgroups;
	const char *pidfile; // The real path of the one by which it was recorded.
};

MUST_USE struct error *selectors_add(struct selectors *selectors, enum selector_kind kind,
				     const char *text);
// A bare argument: a PID if it is a number, else a name.
MUST_USE struct error *selectors_add_word(struct selectors *selectors, const char *word);
// What --exclude takes: a bare argument, a unit with its type, or KIND=VALUE as in "match=^ssh".
MUST_USE struct error *selectors_add_exclusion(struct selectors *selectors, const char *word);
// Appends those of these kinds, a bit for each.
void selectors_copy(struct selectors *to, const struct selectors *from, unsigned kinds);
unsigned selectors_kinds(const struct selectors *selectors); // A bit for each.
// Reads pidfiles, and sets the `pid` of their selectors; 0 where that fails.
MUST_USE struct error *selectors_refresh(struct selectors *selectors);
bool selector_matches(const struct selector *selector, const struct selectable *process);
bool selectors_match(const struct selectors *selectors, const struct selectable *process);
// cmdline_reduce(), and then a tag for each --match that would no longer select the line.
char *selectors_reduce_command(const struct selectors *selectors, const char *line, size_t length);
// The option that introduces this kind, such as "--unit", or NULL for a name.
const char *selector_option(enum selector_kind kind);
// The kind that an option such as "unit" introduces, or -1.
int selector_kind_named(const char *option);
void selectors_clear(struct selectors *selectors);
