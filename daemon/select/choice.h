// Which processes the user chose, and whether a given process is one of them.
#pragma once
#include "daemon/select/census.h"

// The targets on the command line, or a section of the configuration.
struct choice {
	struct selectors selectors;
	double rate_hz; // 0 for the default.
	bool children;
	char *name; // Set if it is a service, of which it matters whether it is up.
	bool optional; // It does not matter after all.
};

struct choices {
	struct choice *items;
	size_t count, capacity;
	struct selectors excluded; // From all of them.
};

// A process that was chosen.
struct found {
	pid_t pid;
	double rate_hz;
	bool again; // After finder_retry().
	bool children; // Its descendants are selected too.
	bool is_incidental; // It is selected only because the whole host is.
};

struct found_list {
	struct found *items;
	size_t count, capacity;
};

// A process that a choice with a name selects by itself, and not as a descendant.
struct match {
	size_t choice; // Its index.
	pid_t pid;
	uint64_t start_ticks;
};

struct matches {
	struct match *items;
	size_t count, capacity;
};

void choices_clear(struct choices *choices);
// A bit for each kind of selector among them.
unsigned choices_kinds(const struct choices *choices);
bool choices_have_host(const struct choices *choices);
bool choices_have_children(const struct choices *choices);
// Why a selector selects nothing. The code is ESRCH.
RETURNS_ERROR struct error *choice_explain_miss(const struct selector *selector);

bool choices_exclude(const struct choices *choices, pid_t pid, const struct candidate *candidate);
// Like selector_matches(), but it passes over a stale pidfile, and over the shell that started
// pmpd, whose command line holds the pattern of --match.
bool choice_selects(const struct selector *selector, pid_t pid, const struct candidate *candidate);
