#include "common/log.h"
#include "common/text.h"
#include "daemon/commands/commands.h"
#include "daemon/symbols/symbolizer.h"
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>

struct verb {
	const char *name;
	enum place_of_use place;
	struct error *(*run)(struct invocation *invocation);
	const char *summary, *usage, *examples;
};

static const struct verb verbs[] = {
	{ "watch", IN_WATCH, cmd_watch, "Record processes until they exit or pmpd is told to stop",
	  "pmpd watch [OPTION...] TARGET...\n"
	  "       pmpd watch [OPTION...] -- COMMAND [ARG...]\n"
	  "       pmpd watch [OPTION...] --config FILE",
	  "  pmpd watch 4121 --for 30s\n"
	  "  pmpd watch postgres --detach\n"
	  "  pmpd watch --unit nginx --rate 5\n"
	  "  pmpd watch --timeout 10m -- ./nightly-job\n" },
	{ "sample", IN_SAMPLE, cmd_sample, "Record one silent burst, 2s by default; made for cron",
	  "pmpd sample [OPTION...] TARGET...\n"
	  "       pmpd sample [OPTION...] --config FILE",
	  "  pmpd sample redis-server\n"
	  "  pmpd sample --pidfile /run/nginx.pid --for 5s\n" },
	{ "stop", IN_STOP, cmd_stop, "End the pmpd that records a target, or all on the database",
	  "pmpd stop [OPTION...] [TARGET...]",
	  "  pmpd stop\n"
	  "  pmpd stop postgres\n" },
	{ "symbolize", IN_SYMBOLIZE, cmd_symbolize,
	  "Name old samples again, now that debug files are at hand", "pmpd symbolize [OPTION...]",
	  "  pmpd symbolize\n"
	  "  pmpd symbolize --db copied.db --debug-dir ./build\n"
	  "  pmpd symbolize --debuginfod\n" },
	{ "prune", IN_PRUNE, cmd_prune, "Merge and delete old history now",
	  "pmpd prune [--keep DURATION] [--max-size SIZE] [OPTION...]",
	  "  pmpd prune --keep 3d\n"
	  "  pmpd prune --max-size 200M\n" },
	{ "core", IN_CORE, cmd_core, "Record a core file; `pmp dump CORE` runs this",
	  "pmpd core CORE --db FILE [OPTION...]", "  pmpd core core.4121 --db crash.db\n" },
	{ "probe", IN_PROBE, cmd_probe, "Try what this host allows; `pmp doctor` shows the result",
	  "pmpd probe [OPTION...] [TARGET...]", "  pmpd probe postgres\n" },
};

static void print_help(void)
{
	puts("Usage: pmpd VERB [OPTION...] [TARGET...]\n\n"
	     "Records the stacks of running processes into a database, for pmp to report on.\n\n"
	     "Verbs:");
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++)
		printf("  %-10s %s\n", verbs[i].name, verbs[i].summary);
	printf("\nExamples:\n%s\n", verbs[0].examples);
	puts("See `pmpd VERB --help` and pmpd(8) for more, and `pmp top` for the results.");
}

static struct error *find_verb(const char *word, const struct verb **out)
{
	const char *names[ARRAY_SIZE(verbs)];
	for (size_t i = 0; i < ARRAY_SIZE(verbs); i++) {
		*out = &verbs[i];
		names[i] = verbs[i].name;
		if (text_equal(word, names[i]))
			return NULL;
	}
	if (word[0] == '-')
		return error_usage("a verb, such as watch, must come before '%s'", word);
	struct error *err = error_usage("unknown command '%s'", word);
	const char *closest = text_closest(word, names, ARRAY_SIZE(names));
	if (closest)
		return error_remedy(err, "Did you mean `pmpd %s`?", closest);
	return error_remedy(err, "To record a process, use `pmpd watch %s`. Reports come from pmp.",
			    word);
}

static struct error *run_verb(int argc, char **argv, int *status)
{
	const struct verb *verb;
	struct error *err = find_verb(argv[0], &verb);
	if (err)
		return err;
	struct invocation invocation = { .verb = verb->place, .argc = argc, .argv = argv };
	err = settings_read(verb->place, argc, argv, &invocation.settings);
	if (!err && invocation.settings->help) {
		printf("Usage: %s\n\n%s.\n", verb->usage, verb->summary);
		if (strstr(verb->usage, "TARGET"))
			puts("TARGET is a PID, a process name, or one of the options up to --all.");
		puts("\nOptions:");
		options_print_help(verb->place);
		printf("\nExamples:\n%s", verb->examples);
	} else if (!err) {
		err = verb->run(&invocation);
	}
	launcher_stop();
	settings_free(invocation.settings);
	*status = invocation.status;
	if (err && err->code == ERROR_USAGE && !err->remedy)
		return error_remedy(err, "See `pmpd %s --help`.", verb->name);
	return err;
}

static struct error *run(int argc, char **argv, int *status)
{
	if (argc < 2)
		return error_usage("say what to do, as in `pmpd watch PID`");
	if (text_equal(argv[1], "help") && argc > 2)
		return run_verb(2, (char *[]){ argv[2], "--help", NULL }, status);
	if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") ||
	    text_equal(argv[1], "help"))
		print_help();
	else if (text_equal(argv[1], "--version") || text_equal(argv[1], "-V"))
		puts("pmpd " PMP_VERSION);
	else
		return run_verb(argc - 1, argv + 1, status);
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc == 2 && text_equal(argv[1], SYMBOL_WORKER_ARGUMENT))
		return symbol_worker_main();
	// Otherwise a warning could be written into whatever file is opened next.
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", O_RDWR);
	// A thread's own arena grows a page at a time, and keeps what others could have reused.
	mallopt(M_ARENA_MAX, 1);
	// Otherwise glibc raises this, and a large batch would stay in the heap for good.
	mallopt(M_MMAP_THRESHOLD, 2 << 20);
	int status = EXIT_SUCCESS;
	struct error *err = run(argc, argv, &status);
	if (!err && fflush(stdout))
		err = error_errno(errno, "write to standard output");
	if (err && !status)
		status = err->code == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;
	if (err && err->code == ERROR_USAGE && !err->remedy)
		err = error_remedy(err, "See `pmpd --help`.");
	log_error(err);
	return status;
}
