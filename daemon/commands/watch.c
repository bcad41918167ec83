#include "daemon/commands/commands.h"
#include "daemon/record/departures.h"
#include <errno.h>
#include <stdio.h>

#define DEFAULT_BURST_US (2 * SECOND_US)

static struct error *check_usage(const struct settings *settings)
{
	if (settings->check && !settings->config)
		return error_usage("--check needs --config FILE");
	if (!settings->command && settings->timeout_us != UNSET)
		return error_remedy(error_usage("--timeout is for a COMMAND, which it ends"),
				    "To stop recording after a while, use --for.");
	if (!settings->command)
		return settings->choices.count || settings->config
			       ? NULL
			       : error_usage("no target: give a PID, a process name, --all or "
					     "--config FILE");
	if (settings->choices.count)
		return error_usage("give either targets or a COMMAND, not both");
	return settings->detach ? error_usage("--detach cannot be used with a COMMAND") : NULL;
}

struct error *cmd_watch(struct invocation *invocation)
{
	const struct settings *settings = invocation->settings;
	struct error *err = check_usage(settings);
	if (err)
		return err;
	if (!settings->check)
		return session_run(invocation);
	size_t count = settings->choices.count;
	if (!settings->quiet && settings->all)
		printf("%s is valid: every process on the host\n", settings->config);
	else if (!settings->quiet)
		printf("%s is valid: %zu target%s\n", settings->config, count,
		       count == 1 ? "" : "s");
	return NULL;
}

struct error *cmd_sample(struct invocation *invocation)
{
	if (invocation->settings->for_us == UNSET)
		invocation->settings->for_us = DEFAULT_BURST_US;
	struct error *err = cmd_watch(invocation);
	// A burst that finds no target still has news: what was recorded before has gone.
	const char *database = invocation->settings->database;
	AUTO(writer_close) struct writer *writer = NULL;
	if (err && err->code == ESRCH && access(database, F_OK) == 0)
		error_free(writer_open(database, &writer));
	if (writer)
		error_free(departures_note(writer));
	return err;
}
