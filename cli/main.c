// The command line: which command it names, the options that commands share, and --help.
#include "cli/commands/command.h"
#include "cli/formats/import/dumps.h"
#include "cli/query/cmdline_shown.h"
#include "cli/render/output.h"
#include "cli/render/page.h"
#include "cli/render/terminal.h"
#include "common/log.h"
#include "common/text.h"
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
	COMMAND_COLUMN = 12,
	OPTION_COLUMN = 26,
	EXAMPLE_COLUMN = 40,
	WIDEST_HELP = 100,
};

extern const struct command command_calls, command_diff, command_doctor, command_dump,
	command_export, command_flame, command_import, command_push, command_report, command_source,
	command_status, command_stuck, command_timeline, command_top;

// In the order of --help.
static const struct command *const commands[] = {
	&command_top,      &command_stuck, &command_dump,   &command_calls,  &command_source,
	&command_timeline, &command_diff,  &command_flame,  &command_report, &command_export,
	&command_import,   &command_push,  &command_status, &command_doctor,
};

static const struct example examples[] = {
	{ "pmp top 812", "Where process 812 spends its time" },
	{ "pmp dump nginx", "What every nginx thread is doing now" },
	{ "pmpd watch --unit redis --detach", "Record in the background" },
	{ "pmp timeline --since 8h", "What happened last night" },
	{ 0 },
};

static struct page *new_help_page(void)
{
	struct page *page = page_for_stdout();
	page->width = MIN(page_room(page), WIDEST_HELP);
	return page;
}

static void add_heading(struct page *page, const char *text)
{
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD, "%s", text);
}

static void add_entry(struct page *page, const char *term, size_t column, const char *meaning)
{
	size_t width = page->width;
	column = MIN(column, width / 2);
	page->width = 0; // A term is never clipped, since the shells' completions read it.
	page_add(page, STYLE_PLAIN, "  %s", term);
	page->width = width;
	if (page->open.columns + 2 > column)
		page_end_line(page);
	page_add(page, STYLE_PLAIN, "%*s", (int)(column - page->open.columns), "");
	page_add_wrapped(page, STYLE_PLAIN, "%s", meaning);
}

static void add_examples(struct page *page, const struct example *example)
{
	add_heading(page, "Examples:");
	for (; example->line; example++)
		add_entry(page, example->line, EXAMPLE_COLUMN, example->meaning);
}

static void print_help(const struct command *command, const struct bound_flags *flags)
{
	AUTO(page_free) struct page *page = new_help_page();
	page_add_wrapped(page, STYLE_BOLD, "Usage: pmp %s [OPTION...] %s", command->name,
			 command->operands ? command->operands : "");
	page_add_wrapped(page, STYLE_PLAIN, "%s.", command->summary);
	add_heading(page, "Options:");
	FOR_EACH(bound, flags) {
		AUTO(free) char *term = flag_synopsis(bound->flag);
		add_entry(page, term, OPTION_COLUMN, bound->flag->help);
	}
	add_examples(page, command->examples);
	page_print(page);
}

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

static const struct flag common_flags[] = {
	{ "pid", "PID", "This process; the same as a bare PID", &flag_selector,
	  FIELD(query.targets), 'p', TAKES_TARGET },
	{ "pidfile", "FILE", "The service with this pidfile, across restarts", &flag_selector,
	  FIELD(query.targets), 0, TAKES_TARGET },
	{ "unit", "UNIT", "The processes of a systemd unit", &flag_selector, FIELD(query.targets),
	  0, TAKES_TARGET },
	{ "cgroup", "PATH", "The processes in a cgroup", &flag_selector, FIELD(query.targets), 0,
	  TAKES_TARGET },
	{ "container", "ID", "The processes in a container, by name or id", &flag_selector,
	  FIELD(query.targets), 0, TAKES_TARGET },
	{ "match", "REGEX", "Processes whose command line matches", &flag_selector,
	  FIELD(query.targets), 0, TAKES_TARGET },
	{ "host-wide", NULL, "Every process on this host", &flag_host, FIELD(query.targets), 0,
	  TAKES_TARGET },
	{ "no-children", NULL, "Only those very processes, without their descendants", &flag_switch,
	  FIELD(query.no_children), 0, TAKES_TARGET },
	{ "exe", "FILE", "With a core: where its program is now", &flag_text, FIELD(executable), 0,
	  TAKES_CORE },
	{ "sysroot", "DIR", "With a core: where its libraries are now", &flag_text, FIELD(sysroot),
	  0, TAKES_CORE },
	{ "locals", NULL, "Show the values of variables, which may be secrets", &flag_switch,
	  FIELD(locals), 0, TAKES_LOCALS },
	{ "db", "FILE", "The database (default: $PMP_DB, else pmpd's own)", &flag_text, FIELD(db),
	  0, TAKES_DB },
	{ "whole-commands", NULL, "Keep the values in command lines, which may be secrets",
	  &flag_switch, FIELD(whole_commands), 0, TAKES_DB },
	{ "from", "URL", "Ask the fleet's ClickHouse instead", &flag_text, FIELD(from), 0,
	  TAKES_FLEET },
	{ "host", "NAME", "With --from: only this host; may be repeated", &flag_texts, FIELD(hosts),
	  0, TAKES_FLEET },
	{ "label", "KEY=VALUE", "With --from: only what was pushed with this", &flag_labels,
	  FIELD(labels), 0, TAKES_FLEET },
	{ "credentials", "FILE", "With --from: read USER:PASSWORD from here", &flag_text,
	  FIELD(credentials), 0, TAKES_FLEET },
	{ "since", "TIME", "Start: 10m (ago), 03:00, 'yesterday 03:00', ISO 8601", &flag_time,
	  FIELD(since_us), 0, TAKES_WINDOW },
	{ "until", "TIME", "End (default: the newest sample)", &flag_time, FIELD(until_us), 0,
	  TAKES_WINDOW },
	{ "at", "TIME", "Around this moment", &flag_time, FIELD(at_us), 0, TAKES_WINDOW },
	{ "thread", "REGEX", "Only threads whose name matches", &flag_pattern, FIELD(query.thread),
	  0, TAKES_FILTERS },
	{ "tid", "TID", "Only this thread", &flag_count, FIELD(query.tid), 0, TAKES_FILTERS },
	{ "focus", "REGEX", "Only stacks with a function that matches", &flag_pattern,
	  FIELD(query.focus), 0, TAKES_FILTERS },
	{ "mode", "active|cpu|wall", "Time that is not idle (default), CPU time, or all",
	  &flag_choice, FIELD(query.mode), 0, TAKES_FILTERS },
	{ "full-names", NULL, "Keep parameters and template arguments", &flag_switch,
	  FIELD(query.full_names), 0, TAKES_FILTERS },
	{ "rules", "FILE", "More rules on which waits are idle", &flag_texts, FIELD(rules), 0,
	  TAKES_FILTERS },
	{ "json", NULL, "Print JSON", &flag_switch, FIELD(json), 0, TAKES_JSON },
	{ "help", NULL, "Show this help", &flag_switch, FIELD(help), 'h', TAKES_HELP },
	{ 0 },
};

// A process may have the name of some file in this folder, so a bare name must also look like one.
static bool is_core(const char *word)
{
	struct stat file;
	bool has_name = !fnmatch("core.*", basename(word), 0);
	if (stat(word, &file))
		return has_name; // Mistyped: that is better said now than after a wait for such a
				 // process.
	if (!word[strspn(word, "0123456789")] || !S_ISREG(file.st_mode))
		return false;
	has_name |= text_equal(basename(word), "core");
	return (has_name && !(file.st_mode & S_IXUSR)) || output_is_core(word);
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
	if (call->db || call->from || invocation_has_time(call))
		return error_usage("a core file cannot be combined with --db, --from or a time");
	call->words.count = 0;
	return NULL;
}

static struct error *take_dumps(struct invocation *call)
{
	size_t kept = 0;
	FOR_EACH(word, &call->words) {
		if (!is_core(*word) && dumps_is_meant(*word))
			PUSH(&call->dumps, *word);
		else
			call->words.items[kept++] = *word;
	}
	call->words.count = kept;
	if (call->dumps.count && (call->db || call->from))
		return error_usage(
			"%s is a file of dumps, which cannot be combined with --db or --from",
			call->dumps.items[0]);
	return NULL;
}

static struct error *run(struct invocation *call, struct bound_flags *flags, int argc, char **argv)
{
	const struct command *command = call->command;
	struct error *err = flags_parse(flags, argc, argv, &call->words, NULL);
	if (call->help) {
		error_free(err);
		print_help(command, flags);
		return NULL;
	}
	cmdline_configure(call->whole_commands, &call->query.targets);
	if (!err && command->takes & TAKES_CORE)
		err = take_core(call);
	if (!err && command->takes & TAKES_FILTERS)
		err = take_dumps(call);
	for (size_t i = 0; i < call->words.count && !command->keeps_words && !err; i++) {
		const char *word = call->words.items[i];
		if (!(command->takes & TAKES_TARGET))
			return error_usage("unexpected argument '%s'", word);
		if (word[strspn(word, "0123456789")] && output_is_core(word))
			return error_remedy(
				error_usage("%s is a core file, which holds one instant", word),
				"`pmp dump`, `pmp stuck` and `pmp report` read it.");
		err = selectors_add_word(&call->query.targets, word);
	}
	if (err)
		return err;

	if (call->at_us && (call->since_us || call->until_us))
		return error_usage("--at cannot be combined with --since or --until");
	if (call->since_us && call->until_us && call->since_us >= call->until_us)
		return error_remedy(error_usage("--since must be earlier than --until"),
				    "Durations count back from now: --since 10m --until 5m.");
	if (query_wants_host(&call->query) &&
	    (call->query.targets.count > 1 || call->dumps.count || call->locals))
		return error_usage(
			"--host-wide cannot be combined with a target, or with --locals");
	if (call->from && call->db)
		return error_usage("--from cannot be combined with --db");
	if (!call->from && (call->hosts.count || call->labels.count || call->credentials))
		return error_usage("--host, --label and --credentials need --from URL");
	return dumps_explain_miss(command->run(call), &call->query.targets);
}

// The first argument is the command's name. Returns the exit status.
static int dispatch_command(const struct command *command, int argc, char **argv)
{
	struct invocation call = { .command = command };
	struct bound_flags flags = { 0 };
	flags_bind(&flags, command->flags, command->settings, 0);
	flags_bind(&flags, common_flags, &call, command->takes | TAKES_HELP);
	struct error *err = run(&call, &flags, argc, argv);

	bool is_usage = err && err->code == ERROR_USAGE;
	if (is_usage && !err->remedy)
		err = error_remedy(err, "See `pmp %s --help`.", command->name);
	if (err && command->fail) {
		call.status = command->fail(&call, err);
	} else if (err) {
		log_error(err);
		call.status = is_usage ? 2 : 1;
	}
	flags_release(&flags);
	free(call.words.items);
	free(call.dumps.items);
	return call.status;
}

static struct error *unknown_command(const char *word)
{
	static const char *const of_pmpd[] = { "watch", "sample", "stop", "prune" };
	if (*word == '-')
		return error_remedy(error_usage("a command must come before '%s'", word),
				    "`pmp --help` lists them.");
	struct error *err = error_usage("unknown command '%s'", word);
	for (size_t i = 0; i < ARRAY_SIZE(of_pmpd); i++)
		if (text_equal(word, of_pmpd[i]))
			return error_remedy(err, "Did you mean `pmpd %s`?", word);
	if (*word && !word[strspn(word, "0123456789")])
		return error_remedy(err, "Did you mean `pmp top %s`?", word);
	const char *names[ARRAY_SIZE(commands)];
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		names[i] = commands[i]->name;
	const char *closest = text_closest(word, names, ARRAY_SIZE(names));
	return closest ? error_remedy(err, "Did you mean `pmp %s`?", closest)
		       : error_remedy(err, "`pmp --help` lists the commands.");
}

static int dispatch(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : NULL;
	bool help =
		text_equal(word, "help") || text_equal(word, "--help") || text_equal(word, "-h");
	if (!word || (help && argc == 2)) {
		AUTO(page_free) struct page *page = new_help_page();
		add_heading(page, "Usage: pmp COMMAND [TARGET...] [OPTION...]");
		page_add_wrapped(page, STYLE_PLAIN,
				 "Show where a process spends its time, or is stuck.");
		add_heading(page, "Commands:");
		for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
			add_entry(page, commands[i]->name, COMMAND_COLUMN, commands[i]->summary);
		add_examples(page, examples);
		page_skip_line(page);
		page_add_wrapped(
			page, STYLE_PLAIN,
			"TARGET is a PID or a process name. top, stuck, dump and report need no "
			"set-up; "
			"the rest read what pmpd recorded. See `pmp COMMAND --help` and pmp(1).");
		page_print(page);

		return word ? 0 : 2;
	}
	if (text_equal(word, "--version") || text_equal(word, "-V")) {
		puts("pmp " PMP_VERSION);
		return 0;
	}
	const char *name = argv[help ? 2 : 1];
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (!text_equal(commands[i]->name, name))
			continue;
		if (help)
			return dispatch_command(commands[i], 2,
						(char *[]){ argv[2], "--help", NULL });
		return dispatch_command(commands[i], argc - 1, argv + 1);
	}
	log_error(unknown_command(name));
	return 2;
}

int main(int argc, char **argv)
{
	terminal_init();
	int status = dispatch(argc, argv);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	log_error(error_errno(errno, "cannot write the output"));
	return status ? status : 1;
}
