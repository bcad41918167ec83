#include "cli/commands/dispatch.h"
#include "cli/commands/help.h"
#include "cli/render/terminal.h"
#include "common/log.h"
#include "common/text.h"
#include <errno.h>
#include <stdio.h>

extern const struct command command_calls, command_diff, command_doctor, command_dump,
	command_export, command_flame, command_import, command_push, command_source, command_status,
	command_stuck, command_timeline, command_top;

// In the order of --help.
static const struct command *const commands[] = {
	&command_top,      &command_stuck,  &command_dump,   &command_calls,  &command_source,
	&command_timeline, &command_diff,   &command_flame,  &command_export, &command_import,
	&command_push,     &command_status, &command_doctor,
};

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_equal(commands[i]->name, name))
			return commands[i];
	return NULL;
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
		help_print_overview(commands, ARRAY_SIZE(commands));
		return word ? 0 : 2;
	}
	if (text_equal(word, "--version") || text_equal(word, "-V")) {
		puts("pmp " PMP_VERSION);
		return 0;
	}
	const struct command *command = find_command(argv[help ? 2 : 1]);
	if (!command) {
		log_error(unknown_command(argv[help ? 2 : 1]));
		return 2;
	}
	if (help)
		return dispatch_command(command, 2, (char *[]){ argv[2], "--help", NULL });
	return dispatch_command(command, argc - 1, argv + 1);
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
