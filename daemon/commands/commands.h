// pmpd's verbs.
#pragma once
#include "daemon/commands/options.h"

enum {
	EXIT_USAGE = 2,
	EXIT_TIMEOUT = 124,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

struct invocation {
	enum place_of_use verb;
	int argc; // From the verb on.
	char **argv;
	struct settings *settings; // Replaced when the configuration is reloaded.
	int status; // To exit with, if it is not 0.
};

MUST_USE struct error *session_run(struct invocation *invocation); // For the next two.
MUST_USE struct error *cmd_watch(struct invocation *invocation);
MUST_USE struct error *cmd_sample(struct invocation *invocation);
MUST_USE struct error *cmd_stop(struct invocation *invocation);
MUST_USE struct error *cmd_prune(struct invocation *invocation);
MUST_USE struct error *cmd_symbolize(struct invocation *invocation);
MUST_USE struct error *cmd_core(struct invocation *invocation);
MUST_USE struct error *cmd_probe(struct invocation *invocation);
