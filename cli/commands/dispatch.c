#include "cli/commands/dispatch.h"
#include "cli/commands/help.h"
#include "cli/query/cmdline_shown.h"
#include "common/log.h"
#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

static void release_pattern(void *field)
{
	pattern_free(TAKE(*(struct pattern **)field));
}

static struct error *parse_pattern(const struct flag *flag, const char *text, void *field)
{
	release_pattern(field);
	return pattern_new(text, field);
}

static const struct flag_type flag_pattern = { parse_pattern, release_pattern };

#define FIELD(name) offsetof(struct invocation, name)

static const struct flag target_flags[] = {
	{ "pid", "PID", "This process; the same as a bare PID", &flag_selector,
	  FIELD(query.targets), 'p' },
	{ "pidfile", "FILE", "The process named in this file", &flag_selector,
	  FIELD(query.targets) },
	{ "unit", "UNIT", "The processes of a systemd unit", &flag_selector, FIELD(query.targets) },
	{ "cgroup", "PATH", "The processes in a cgroup", &flag_selector, FIELD(query.targets) },
	{ "match", "REGEX", "Processes whose command line matches", &flag_selector,
	  FIELD(query.targets) },
	{ 0 },
};

static const struct flag core_flags[] = {
	{ "exe", "FILE", "With a core: where its program is now", &flag_text, FIELD(executable) },
	{ "sysroot", "DIR", "With a core: where its libraries are now", &flag_text,
	  FIELD(sysroot) },
	{ 0 },
};

static const struct flag db_flags[] = {
	{ "db", "FILE", "The database (default: $PMP_DB, else pmpd's own)", &flag_text, FIELD(db) },
	{ "whole-commands", NULL, "Keep the values in command lines, which may be secrets",
	  &flag_switch, FIELD(whole_commands) },
	{ 0 },
};

static const struct flag fleet_flags[] = {
	{ "from", "URL", "Ask the fleet's ClickHouse instead", &flag_text, FIELD(from) },
	{ "host", "NAME", "With --from: only this host; may be repeated", &flag_texts,
	  FIELD(hosts) },
	{ "label", "KEY=VALUE", "With --from: only what was pushed with this", &flag_labels,
	  FIELD(labels) },
	{ "credentials", "FILE", "With --from: read USER:PASSWORD from here", &flag_text,
	  FIELD(credentials) },
	{ 0 },
};

static const struct flag window_flags[] = {
	{ "since", "TIME", "Start: 10m (ago), 03:00, 'yesterday 03:00', ISO 8601", &flag_time,
	  FIELD(since_us) },
	{ "until", "TIME", "End (default: the newest sample)", &flag_time, FIELD(until_us) },
	{ "at", "TIME", "Around this moment", &flag_time, FIELD(at_us) },
	{ 0 },
};

static const struct flag filter_flags[] = {
	{ "thread", "REGEX", "Only threads whose name matches", &flag_pattern,
	  FIELD(query.thread) },
	{ "tid", "TID", "Only this thread", &flag_count, FIELD(query.tid) },
	{ "focus", "REGEX", "Only stacks with a function that matches", &flag_pattern,
	  FIELD(query.focus) },
	{ "mode", "active|cpu|wall", "Time that is not idle (default), CPU time, or all",
	  &flag_choice, FIELD(query.mode) },
	{ "full-names", NULL, "Keep parameters and template arguments", &flag_switch,
	  FIELD(query.full_names) },
	{ "rules", "FILE", "More rules on which waits are idle", &flag_texts, FIELD(rules) },
	{ 0 },
};

static const struct flag json_flags[] = {
	{ "json", NULL, "Print JSON", &flag_switch, FIELD(json) },
	{ 0 },
};

static const struct flag help_flags[] = {
	{ "help", NULL, "Show this help", &flag_switch, FIELD(help), 'h' },
	{ 0 },
};

// A process may have the name of some file in this folder, so a bare name must also look like one.
static bool is_core(const char *word)
{
	static const char *const packed[] = { "\x28\xb5\x2f\xfd", "\xfd\x37\x7a\x58",
					      "\x04\x22\x4d\x18" };
	struct stat file;
	if (!word[strspn(word, "0123456789")] || stat(word, &file) || !S_ISREG(file.st_mode))
		return false;
	if (!(file.st_mode & S_IXUSR) &&
	    (strchr(word, '/') || !strcmp(word, "core") || !fnmatch("core.*", word, 0)))
		return true;
	AUTO(close) int fd = open(word, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	Elf32_Ehdr header = { 0 };
	if (read(fd, &header, sizeof header) < 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(packed); i++)
		if (!memcmp(&header, packed[i], strlen(packed[i])))
			return true;
	return !memcmp(&header, ELFMAG, SELFMAG) && header.e_type == ET_CORE;
}

static struct error *take_core(struct invocation *call)
{
	bool is_meant = call->executable || call->sysroot;
	FOR_EACH(word, &call->words)
		if (is_meant || is_core(*word))
			call->core = *word;
	if (!call->core)
		return is_meant ? error_usage("--exe and --sysroot need a core file") : NULL;
	if (call->words.count > 1 || call->query.targets.count)
		return error_remedy(error_usage("a core file must be the only target"),
				    "Give its program with --exe FILE.");
	if (call->db || call->from || call->since_us || call->until_us || call->at_us)
		return error_usage("a core file cannot be combined with --db, --from or a time");
	call->words.count = 0;
	return NULL;
}

static struct error *take_words(struct invocation *call)
{
	struct error *err = call->command->takes & TAKES_CORE ? take_core(call) : NULL;
	if (call->command->keeps_words)
		return NULL;
	if (call->words.count && !(call->command->takes & TAKES_TARGET))
		return error_usage("unexpected argument '%s'", *call->words.items);
	for (size_t i = 0; i < call->words.count && !err; i++)
		err = selectors_add_word(&call->query.targets, call->words.items[i]);
	return err;
}

static struct error *run(struct invocation *call, struct bound_flags *flags, int argc, char **argv)
{
	struct error *err = flags_parse(flags, argc, argv, &call->words, NULL);
	if (call->help) {
		error_free(err);
		help_print_command(call->command, flags);
		return NULL;
	}
	cmdline_configure(call->whole_commands, &call->query.targets);
	err = err ? err : take_words(call);
	if (err)
		return err;
	if (call->at_us && (call->since_us || call->until_us))
		return error_usage("--at cannot be combined with --since or --until");
	if (call->since_us && call->until_us && call->since_us >= call->until_us)
		return error_remedy(error_usage("--since must be earlier than --until"),
				    "Durations count back from now: --since 10m --until 5m.");
	if (call->from && call->db)
		return error_usage("--from cannot be combined with --db");
	if (!call->from && (call->hosts.count || call->labels.count || call->credentials))
		return error_usage("--host, --label and --credentials need --from URL");
	return call->command->run(call);
}

static int fail(const struct invocation *call, struct error *err)
{
	bool usage = err->code == ERROR_USAGE;
	if (usage && !err->remedy)
		err = error_remedy(err, "See `pmp %s --help`.", call->command->name);
	if (call->command->fail)
		return call->command->fail(call, err);
	log_error(err);
	return usage ? 2 : 1;
}

int dispatch_command(const struct command *command, int argc, char **argv)
{
	AUTO(free) void *settings = xcalloc(1, command->settings_size + 1);
	if (command->defaults)
		memcpy(settings, command->defaults, command->settings_size);
	struct invocation call = { .command = command, .settings = settings };
	struct bound_flags flags = { 0 };
	flags_bind(&flags, command->flags, settings, 0);
	flags_bind(&flags, command->takes & TAKES_TARGET ? target_flags : NULL, &call, 0);
	flags_bind(&flags, command->takes & TAKES_CORE ? core_flags : NULL, &call, 0);
	flags_bind(&flags, command->takes & TAKES_DB ? db_flags : NULL, &call, 0);
	flags_bind(&flags, command->takes & TAKES_FLEET ? fleet_flags : NULL, &call, 0);
	flags_bind(&flags, command->takes & TAKES_WINDOW ? window_flags : NULL, &call, 0);
	flags_bind(&flags, command->takes & TAKES_FILTERS ? filter_flags : NULL, &call, 0);
	flags_bind(&flags, command->takes & TAKES_JSON ? json_flags : NULL, &call, 0);
	flags_bind(&flags, help_flags, &call, 0);
	struct error *err = run(&call, &flags, argc, argv);
	int status = err ? fail(&call, err) : call.status;
	flags_release(&flags);
	free(call.words.items);
	return status;
}
