#include "cli/commands/pmpd.h"
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/wait.h>

enum {
	CANNOT_EXEC = 127
};

void pmpd_exec(const char *const *arguments, const char *const *more,
	       const struct selectors *targets)
{
	VEC(const char *) argv = { 0 };
	PUSH(&argv, "pmpd");
	while (*arguments)
		PUSH(&argv, *arguments++);
	while (more && *more)
		PUSH(&argv, *more++);
	FOR_EACH(target, targets) {
		PUSH(&argv, target->kind == SELECT_NAME ? "--name" : selector_option(target->kind));
		PUSH(&argv, target->text);
	}
	PUSH(&argv, NULL);
	char *self = realpath("/proc/self/exe", NULL);
	char *beside = self ? xasprintf("%s/pmpd", dirname(self)) : NULL;
	execvp(beside && access(beside, X_OK) == 0 ? beside : "pmpd", (char **)argv.items);
	dprintf(STDERR_FILENO, "pmpd: cannot run pmpd: %s\n  %s\n", strerror(errno),
		"Install it beside pmp, or on PATH.");
	_exit(CANNOT_EXEC);
}

struct error *pmpd_probe(const struct selectors *targets, const char *database,
			 struct checks *checks)
{
	int ends[2], status = 0;
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot start pmpd");
	AUTO(close) int read_end = ends[0], write_end = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_errno(errno, "cannot start pmpd");
	if (pid == 0) {
		dup2(write_end, STDOUT_FILENO);
		pmpd_exec((const char *[]){ "probe", database ? "--db" : NULL, database, NULL },
			  NULL, targets);
	}
	close_auto(&write_end);
	FILE *file = fdopen(TAKE_FD(read_end), "r");
	if (!file)
		abort(); // Out of memory.
	checks_read(file, checks);
	fclose(file);
	waitpid(pid, &status, 0);
	if (WIFSIGNALED(status))
		return error_new("pmpd was killed by signal %d", WTERMSIG(status));
	return status ? error_new("pmpd could not make its checks") : NULL;
}
