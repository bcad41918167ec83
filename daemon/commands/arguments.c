#include "daemon/commands/arguments.h"
#include "daemon/commands/config.h"
#include "daemon/commands/options.h"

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
	free(words.items);
	free(flags.items);
	choice.children = settings->children;
	if (choice.selectors.count)
		PUSH(&settings->choices, choice);
	return err;
}

// Twice over the command line: once to find the file, and again to override it.
static struct error *read_with_config(enum place_of_use verb, int argc, char **argv,
				      const struct settings *given, struct settings *settings)
{
	struct error *err =
		given->config && !given->help ? config_read(given->config, settings) : NULL;
	if (err)
		return err;
	// `pmpd stop --config FILE` means the database in the file, not its targets.
	if (!(verb & (IN_WATCH | IN_SAMPLE)))
		choices_clear(&settings->choices);
	FOR_EACH(choice, &settings->choices) {
		choice->children |= given->children;
		choice->rate_hz = given->rate_hz ? 0 : choice->rate_hz;
	}
	return read_arguments(verb, argc, argv, settings);
}

struct error *arguments_read(enum place_of_use verb, int argc, char **argv, struct settings **out)
{
	AUTO(settings_free) struct settings *given = settings_new();
	AUTO(settings_free) struct settings *settings = settings_new();
	struct error *err = read_arguments(verb, argc, argv, given);
	if (err)
		return err;
	err = read_with_config(verb, argc, argv, given, settings);
	if (!err && !settings->database && !settings->help)
		err = store_default_path(&settings->database);
	if (err && (!given->command || given->check))
		return err;
	given->failure = err;
	*out = err ? TAKE(given) : TAKE(settings);
	return NULL;
}
