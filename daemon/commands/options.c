// One pair of tables stands behind the command line, --help and the configuration file.
#include "daemon/commands/options.h"
#include "common/file.h"
#include "common/flags.h"
#include "common/inifile.h"
#include "common/text.h"
#include <ctype.h>
#include <stdio.h>

#define MIN_RATE_HZ 0.001
#define MAX_RATE_HZ 10000

static struct error *parse_opposite(const struct flag *flag, const char *value, void *field)
{
	struct error *err = flag_switch.parse(flag, value, field);
	*(bool *)field = !*(bool *)field;
	return err;
}

static struct error *parse_path(const struct flag *flag, const char *value, void *field)
{
	if (!*value)
		return error_usage("the path is empty");
	free(*(char **)field);
	*(char **)field = xstrdup(value);
	return NULL;
}

static struct error *parse_debug_dir(const struct flag *flag, const char *value, void *field)
{
	__typeof__((struct settings){ 0 }.debug_dirs) *dirs = field;
	if (!dirs->count)
		PUSH(dirs, NULL);
	PUSH(dirs, NULL);
	return parse_path(flag, value, &dirs->items[dirs->count - 2]);
}

static struct error *parse_rate(const struct flag *flag, const char *value, void *field)
{
	double *rate_hz = field;
	const char *unit = text_skip_number(value, rate_hz);
	if (unit && (!*unit || !strcasecmp(unit, "Hz")) && *rate_hz >= MIN_RATE_HZ &&
	    *rate_hz <= MAX_RATE_HZ)
		return NULL;
	return error_remedy(error_usage("bad rate '%s'", value),
			    "Give samples a second, from %g to %d, such as 19 or 0.5.", MIN_RATE_HZ,
			    MAX_RATE_HZ);
}

static struct error *parse_max_cpu(const struct flag *flag, const char *value, void *field)
{
	struct error *err = flag_percent.parse(flag, value, field);
	*(double *)field /= 100;
	return error_remedy(err, "Give a share of one core, such as 2%% or 0.5%%; 0 is no limit.");
}

// A limit that is taken for less than was meant deletes history, so nothing in one may be in doubt.
// Sets *unit to what follows the first number.
static struct error *find_unit(const char *value, const char **unit)
{
	value += strspn(value, " \t");
	size_t length = strspn(value, "0123456789.");
	*unit = value + length + strspn(value + length, " \t");
	if (length < strlen("1.000") || value[length - strlen(".000")] != '.' || *value == '0')
		return NULL;
	return error_remedy(
		error_usage("'%s' is ambiguous: the point may separate thousands", value),
		"Leave the point out, or give fewer decimals.");
}

static struct error *parse_keep(const struct flag *flag, const char *value, void *field)
{
	const char *unit;
	struct error *err = error_remedy(flag_positive_duration.parse(flag, value, field),
					 "Write it like 90min, 12h, 30d or 26w.");
	err = err ? err : find_unit(value, &unit);
	if (err)
		return err;
	double number = strtod(value, NULL);
	if (!*unit)
		return error_remedy(error_usage("'%s' has no unit, so it is ambiguous", value),
				    "Write %gd for days, %gh for hours or %gs for seconds.", number,
				    number, number);
	if (tolower((unsigned char)*unit) == 'm' && !isalpha((unsigned char)unit[1]))
		return error_remedy(error_usage("'%s' is ambiguous: minutes or months?", value),
				    "Write %gmin for minutes, or %gd for months.", number,
				    31 * number);
	return NULL;
}

static struct error *parse_max_size(const struct flag *flag, const char *value, void *field)
{
	const char *unit;
	struct error *err = size_parse(value, field);
	err = err ? err : find_unit(value, &unit);
	if (err || (*unit && *(int64_t *)field >= SMALLEST_MAX_BYTES))
		return err;
	err = *unit ? error_usage("no database fits in %s", size_format(*(int64_t *)field).text)
		    : error_usage("'%s' has no unit, so it is ambiguous", value);
	return error_remedy(err, "Give a size with its unit, such as 500M or 2G.");
}

static struct error *parse_route(const struct flag *flag, const char *value, void *field)
{
	for (enum route route = 0; route < ROUTE_COUNT; route++) {
		if (strcasecmp(value, route_names[route]) == 0) {
			*(enum route *)field = route;
			return NULL;
		}
	}
	return error_usage("'%s' is not one of auto, ptrace and no-stop", value);
}

static const struct flag_type flag_opposite = { parse_opposite };
static const struct flag_type flag_path = { parse_path };
static const struct flag_type flag_debug_dir = { parse_debug_dir, .repeats = true };
static const struct flag_type flag_rate = { parse_rate };
static const struct flag_type flag_max_cpu = { parse_max_cpu };
static const struct flag_type flag_keep = { parse_keep };
static const struct flag_type flag_max_size = { parse_max_size };
static const struct flag_type flag_route = { parse_route };

#define RECORDING (IN_WATCH | IN_SAMPLE)
#define TARGETS (RECORDING | IN_STOP | IN_PROBE | IN_SECTION)
#define VERBS (RECORDING | IN_STOP | IN_PRUNE | IN_SYMBOLIZE | IN_PROBE)
#define SETS(member) offsetof(struct settings, member)
#define CHOICE(member) offsetof(struct choice, member)

static const struct flag choice_flags[] = {
	{ "pid", "PID", "the process with this id", &flag_selector, CHOICE(selectors), 'p',
	  TARGETS },
	{ "name", "NAME", "every process of this name", &flag_selector, CHOICE(selectors), 0,
	  TARGETS },
	{ "pidfile", "FILE", "the process whose id is in FILE", &flag_selector, CHOICE(selectors),
	  0, TARGETS },
	{ "unit", "UNIT", "every process of a systemd unit", &flag_selector, CHOICE(selectors), 0,
	  TARGETS },
	{ "cgroup", "PATH", "every process in or below a cgroup", &flag_selector, CHOICE(selectors),
	  0, TARGETS },
	{ "container", "ID", "every process in the container with this id or name", &flag_selector,
	  CHOICE(selectors), 0, TARGETS },
	{ "match", "REGEX", "every process whose command line matches", &flag_selector,
	  CHOICE(selectors), 0, TARGETS },
	{ "rate", "HZ", NULL, &flag_rate, CHOICE(rate_hz), 0, IN_SECTION },
	{ "children", NULL, NULL, &flag_switch, CHOICE(children), 0, IN_SECTION },
	{ "optional", NULL, NULL, &flag_switch, CHOICE(optional), 0, IN_SECTION },
	{ 0 },
};

static const struct flag settings_flags[] = {
	{ "all", NULL, "every process on the host, present and future", &flag_switch, SETS(all), 0,
	  RECORDING | IN_CONFIG },
	{ "exclude", "WHAT", "but not this name, PID or unit, or KIND=VALUE", &flag_exclusion,
	  SETS(choices.excluded), 0, RECORDING | IN_CONFIG },
	{ "children", NULL, "their descendants too (the default)", &flag_switch, SETS(children), 0,
	  RECORDING | IN_CONFIG },
	{ "no-children", NULL, "only those very processes", &flag_opposite, SETS(children), 0,
	  RECORDING },
	{ "follow-waits", NULL, "and the processes that they wait for", &flag_switch,
	  SETS(follow_waits), 0, RECORDING | IN_CONFIG },
	{ "config", "FILE", "read targets and settings from FILE", &flag_path, SETS(config), 'c',
	  VERBS },
	{ "check", NULL, "only check the configuration", &flag_switch, SETS(check), 0, RECORDING },
	{ "rate", "HZ", "samples a second for each thread (19)", &flag_rate, SETS(rate_hz), 'r',
	  RECORDING | IN_CONFIG },
	{ "for", "DURATION", "stop recording after this long", &flag_duration, SETS(for_us), 0,
	  RECORDING },
	{ "timeout", "DURATION", "end COMMAND after this long, and exit 124",
	  &flag_positive_duration, SETS(timeout_us), 0, IN_WATCH },
	{ "detach", NULL, "go into the background once recording", &flag_switch, SETS(detach), 0,
	  IN_WATCH },
	{ "capture", "ROUTE", "auto, ptrace or no-stop, for running threads (auto)", &flag_route,
	  SETS(route), 0, RECORDING | IN_CONFIG },
	{ "max-cpu", "PERCENT", "lower the rate above this (2%; 1% with --all; 0 with --rate)",
	  &flag_max_cpu, SETS(max_cpu), 0, RECORDING | IN_CONFIG },
	{ "no-titles", NULL, "do not store command lines", &flag_switch, SETS(no_titles), 0,
	  RECORDING },
	{ "titles", NULL, NULL, &flag_opposite, SETS(no_titles), 0, IN_CONFIG },
	{ "whole-commands", NULL, "store command lines whole, with any secrets in them",
	  &flag_switch, SETS(whole_commands), 0, RECORDING | IN_CORE | IN_CONFIG },
	{ "locals", NULL, "at the end, print the values of variables, which may be secrets",
	  &flag_switch, SETS(locals), 0, IN_WATCH | IN_CORE },
	{ "no-idle-names", NULL, "with --all: do not name idle processes' frames at the end",
	  &flag_switch, SETS(no_idle_names), 0, RECORDING },
	{ "debug-dir", "DIR", "also look for debug files here", &flag_debug_dir, SETS(debug_dirs),
	  0, RECORDING | IN_SYMBOLIZE | IN_CONFIG },
	{ "debuginfod", NULL, "fetch debug files from $DEBUGINFOD_URLS", &flag_switch,
	  SETS(debuginfod), 0, RECORDING | IN_SYMBOLIZE | IN_CONFIG },
	{ "exe", "FILE", "where the core's program is now", &flag_text, SETS(core.executable), 0,
	  IN_CORE },
	{ "sysroot", "DIR", "where its libraries are now", &flag_text, SETS(core.sysroot), 0,
	  IN_CORE },
	{ "db", "FILE", "the new database to record in", &flag_path, SETS(database), 0, IN_CORE },
	{ "db", "FILE", "the database ($PMP_DB, or the default)", &flag_path, SETS(database), 0,
	  VERBS | IN_CONFIG },
	{ "keep", "DURATION", "delete history older than this (14d)", &flag_keep,
	  SETS(retention.keep_us), 0, RECORDING | IN_PRUNE | IN_CONFIG },
	{ "max-size", "SIZE", "delete the oldest history above this size (1G)", &flag_max_size,
	  SETS(retention.max_bytes), 0, RECORDING | IN_PRUNE | IN_CONFIG },
	{ "quiet", NULL, "print only warnings and errors", &flag_switch, SETS(quiet), 'q', VERBS },
	{ "help", NULL, "show this help", &flag_switch, SETS(help), 'h', VERBS | IN_CORE },
	{ 0 },
};

// The options of one place. Targets go to `choice`, and in a section so do rate and children.
static struct bound_flags options_bind(enum place_of_use place, struct settings *settings,
				       struct choice *choice)
{
	struct bound_flags flags = { 0 };
	flags_bind(&flags, choice_flags, choice, place);
	flags_bind(&flags, settings_flags, settings, place);
	return flags;
}

void options_print_help(enum place_of_use verb)
{
	struct settings settings;
	struct choice choice;
	struct bound_flags flags = options_bind(verb, &settings, &choice);
	FOR_EACH(bound, &flags) {
		AUTO(free) char *synopsis = flag_synopsis(bound->flag);
		printf("  %-23s %s\n", synopsis, bound->flag->help);
	}
	free(flags.items);
}

struct settings *settings_new(void)
{
	struct settings *settings = NEW(struct settings);
	settings->children = true;
	settings->max_cpu = UNSET;
	settings->for_us = settings->timeout_us = UNSET;
	return settings;
}

void settings_free(struct settings *settings)
{
	if (!settings)
		return;
	free(settings->database);
	free(settings->config);
	error_free(settings->failure);
	choices_clear(&settings->choices);
	FOR_EACH(dir, &settings->debug_dirs)
		free(*dir);
	free(settings->debug_dirs.items);
	free(settings);
}

#define GENERAL_SECTION "pmpd"

struct reader {
	struct settings *settings;
	const struct ini_entry *section; // NULL among the general settings.
	struct choice choice; // That of the section.
	struct bound_flags general, local;
};

static struct error *end_section(struct reader *reader, const char *path)
{
	const struct ini_entry *section = reader->section;
	if (section && !reader->choice.selectors.count)
		return error_remedy(
			ini_error_at(error_new("section [%s] selects no process", section->value),
				     path, section->line),
			"Give it a name, pid, pidfile, unit, cgroup, container or match. "
			"General settings go under [" GENERAL_SECTION "].");
	if (section) {
		reader->choice.name = xstrdup(section->value);
		PUSH(&reader->settings->choices, reader->choice);
	}
	reader->choice = (struct choice){ .children = reader->settings->children };
	FOR_EACH(bound, &reader->local)
		bound->given = false;
	return NULL;
}

static struct error *assign(struct reader *reader, const char *key, const char *value)
{
	struct bound_flag *bound =
		flags_find(reader->section ? &reader->local : &reader->general, key);
	if (!bound && reader->section)
		return error_remedy(error_new("'%s' cannot be set for one target", key),
				    "Move it to the top, or under [" GENERAL_SECTION "].");
	if (!bound)
		return error_remedy(error_new("'%s' is outside a target's section", key),
				    "Put a line such as [web] above it.");
	if (bound->given && !bound->flag->type->repeats)
		return error_new("'%s' is set twice", key);
	return error_wrap(flag_set(bound, value), "%s", key);
}

struct error *settings_read_config(const char *path, struct settings *settings)
{
	struct reader reader = { .settings = settings };
	reader.general = options_bind(IN_CONFIG, settings, &reader.choice);
	reader.local = options_bind(IN_SECTION, settings, &reader.choice);
	struct texts keys = { 0 };
	FOR_EACH(bound, &reader.general)
		PUSH(&keys, bound->flag->name);
	FOR_EACH(bound, &reader.local)
		PUSH(&keys, bound->flag->name);
	const struct ini_format format = { "pmpd.conf(5)", keys.items, keys.count };

	AUTO(free) char *text = NULL;
	struct ini_entries entries = { 0 };
	struct error *err = file_read_text(path, MIB, &text);
	err = err ? err : ini_read(path, text, &format, &entries);
	for (size_t i = 0; i < entries.count && !err; i++) {
		const struct ini_entry *entry = &entries.items[i];
		if (entry->key) {
			err = ini_error_at(assign(&reader, entry->key, entry->value), path,
					   entry->line);
		} else {
			err = end_section(&reader, path);
			reader.section = strcasecmp(entry->value, GENERAL_SECTION) ? entry : NULL;
		}
	}
	err = err ? err : end_section(&reader, path);
	settings->all_given = flags_find(&reader.general, "all")->given;
	selectors_clear(&reader.choice.selectors);
	free(entries.items);
	free(keys.items);
	free(reader.general.items);
	free(reader.local.items);
	return err;
}

// A unit or a pidfile is a service. A name may well be that of a job, which is meant to end.
static void add_choices(struct settings *settings, struct selectors *selectors)
{
	struct choice rest = { .children = settings->children };
	FOR_EACH(selector, selectors) {
		struct choice service = { .children = settings->children };
		bool is_service = selector->kind == SELECT_NAME || selector->kind == SELECT_UNIT ||
				  selector->kind == SELECT_PIDFILE;
		PUSH(is_service ? &service.selectors : &rest.selectors, *selector);
		if (is_service) {
			service.name = xstrdup(selector->text);
			PUSH(&settings->choices, service);
		}
	}
	if (rest.selectors.count)
		PUSH(&settings->choices, rest);
	free(selectors->items);
}

static struct error *read_arguments(enum place_of_use verb, int argc, char **argv,
				    struct settings *settings)
{
	struct choice choice = { 0 };
	struct texts words = { 0 };
	struct bound_flags flags = options_bind(verb, settings, &choice);
	struct error *err = flags_parse(&flags, argc, argv, &words, &settings->command);
	if (!err && verb == IN_CORE && !settings->help) {
		settings->core.path = words.count ? words.items[--words.count] : NULL;
		if (!settings->core.path || !settings->database)
			err = error_usage("give a core file, and a new database with --db");
	}
	if (!err && words.count && !flags_find(&flags, "pid"))
		err = error_usage("unexpected argument '%s'", *words.items);
	for (size_t i = 0; i < words.count && !err; i++)
		err = selectors_add_word(&choice.selectors, words.items[i]);
	if (!err && settings->command && verb != IN_WATCH)
		err = error_usage("unexpected argument '%s'", *settings->command);
	FOR_EACH(bound, &flags)
		settings->children_given |= bound->given && bound->field == &settings->children;
	free(words.items);
	free(flags.items);
	add_choices(settings, &choice.selectors);
	return err;
}

// A configuration that names no target means all of them.
static struct error *add_host(struct settings *settings)
{
	settings->all |= settings->config && !settings->all_given && !settings->choices.count &&
			 !settings->command;
	if (!settings->all)
		return NULL;
	struct choice host = { .children = settings->children };
	struct error *err = selectors_add(&host.selectors, SELECT_ALL, SELECT_ALL_TEXT);
	PUSH(&settings->choices, host);
	return err;
}

struct error *settings_read(enum place_of_use verb, int argc, char **argv, struct settings **out)
{
	AUTO(settings_free) struct settings *given = settings_new();
	AUTO(settings_free) struct settings *settings = settings_new();
	struct error *err = read_arguments(verb, argc, argv, given);
	if (err)
		return err;
	// That was to find the file. The command line is read again below, to override it.
	if (given->config && !given->help)
		err = settings_read_config(given->config, settings);
	// `pmpd stop --config FILE` means the database in the file, not its targets.
	if (!(verb & (IN_WATCH | IN_SAMPLE)))
		choices_clear(&settings->choices);
	FOR_EACH(choice, &settings->choices) {
		choice->children = given->children_given ? given->children : choice->children;
		choice->rate_hz = given->rate_hz ? 0 : choice->rate_hz;
	}
	err = err ? err : read_arguments(verb, argc, argv, settings);
	if (!err && verb & RECORDING)
		err = add_host(settings);
	if (!err && !settings->database && !settings->help)
		err = store_default_path(&settings->database);
	if (err && (!given->command || given->check))
		return err;
	given->failure = err;
	*out = err ? TAKE(given) : TAKE(settings);
	return NULL;
}
