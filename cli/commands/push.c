#include "cli/commands/session.h"
#include "cli/fleet/fleet.h"
#include <fcntl.h>
#include <sys/file.h>

static struct fleet_options settings;

static struct error *run(struct invocation *call)
{
	if (!settings.urls.count)
		return error_remedy(error_usage("where to?"),
				    "Give ClickHouse's HTTP interface: --to http://db:8123");
	if (settings.hosts.count > 1)
		return error_usage("--host can be given only once");
	// It is closed after the session, since closing any descriptor drops sqlite's locks.
	AUTO(close) int lock = -1;
	AUTO(session_close) struct session *session = NULL;
	struct error *err = session_open(
		call, &(struct session_plan){ .shows_idle = true, .allow_empty = true }, &session);
	if (err)
		return err;
	// Two pushes of one database would start from the same mark, so the second waits.
	lock = open(session->source->name, O_RDONLY | O_CLOEXEC);
	if (lock >= 0)
		flock(lock, LOCK_EX);
	return fleet_push(&settings, session->source, session->rules);
}

#define FIELD(name) offsetof(struct fleet_options, name)

static const struct flag flags[] = {
	{ "to", "URL", "ClickHouse's HTTP interface; more are tried in turn", &flag_texts,
	  FIELD(urls) },
	{ "label", "KEY=VALUE", "Tag the data, with a service or a release", &flag_labels,
	  FIELD(labels) },
	{ "host", "NAME", "Use this name for the host", &flag_texts, FIELD(hosts) },
	{ "cluster", "NAME", "Make new tables distributed over this cluster", &flag_text,
	  FIELD(cluster) },
	{ "credentials", "FILE", "Read USER:PASSWORD from here", &flag_text, FIELD(credentials) },
	{ 0 },
};

const struct command command_push = {
	.name = "push",
	.operands = "",
	.summary = "Send what is new to the fleet's ClickHouse",
	.examples = {
		{ "pmp push --to http://db:8123", "From cron, every minute" },
		{ "pmp push --to https://db:8443 --label release=1.4",
		  "Then: pmp top --from URL --label release=1.4" },
	},
	.takes = TAKES_DB,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
