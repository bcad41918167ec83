// A command is a file in this folder that defines one `const struct command`, which
// main.c lists. dump.c is a short example.
#pragma once
#include "cli/query/query.h"
#include "common/flags.h"

// The groups of common options.
enum takes {
	TAKES_TARGET = 1 << 0, // Bare PIDs and names, --pid, --pidfile, --unit, --cgroup, --match
	TAKES_DB = 1 << 1,
	TAKES_WINDOW = 1 << 2, // --since, --until, --at
	TAKES_FILTERS = 1 << 3, // --thread, --tid, --focus, --mode, --full-names, --rules
	TAKES_JSON = 1 << 4,
	TAKES_FLEET = 1 << 5, // --from, --host, --label, --credentials
	TAKES_CORE = 1 << 6, // A core file in place of the targets, --exe, --sysroot
	TAKES_LOCALS = 1 << 7,
	TAKES_HELP = 1 << 8, // All do.
	TAKES_REPORT =
		TAKES_FLEET | TAKES_TARGET | TAKES_DB | TAKES_WINDOW | TAKES_FILTERS | TAKES_JSON,
};

// One use of a command: the common options as given, where 0 and NULL mean that one was not.
struct invocation {
	const struct command *command;
	struct texts words; // The bare arguments, if the command keeps them.

	struct query query; // Targets and filters. A session adds the window and the rules.
	const char *db;
	const char *core, *executable, *sysroot;
	struct texts dumps; // Files of other tools, in place of a database.
	const char *from, *credentials;
	struct texts hosts, labels;
	int64_t since_us, until_us, at_us;
	struct texts rules;
	bool locals;
	bool whole_commands, json, help;

	int status; // The exit status if the command returns no error.
};

static inline bool invocation_has_time(const struct invocation *call)
{
	return call->since_us || call->until_us || call->at_us;
}

struct example {
	const char *line, *meaning;
};

struct command {
	const char *name;
	const char *operands; // For --help: "[TARGET]".
	const char *summary; // One line, with no full stop.
	struct example examples[7]; // They end at the first that is all zero.

	unsigned takes;
	bool keeps_words; // Bare arguments go to `words` and are not targets.
	const struct flag *flags; // Its own, or NULL.
	void *settings; // What they set. It begins with the defaults.

	struct error *(*run)(struct invocation *call);
	// Reports and frees any error, also one in the options, and returns the exit status.
	// Without it the error is logged, and the status is 2 for wrong usage and otherwise 1.
	int (*fail)(const struct invocation *call, struct error *err);
};
