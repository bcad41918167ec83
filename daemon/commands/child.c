#include "daemon/commands/child.h"
#include "common/clock.h"
#include "daemon/sandbox/launcher.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define GRACE_US (2 * SECOND_US)
#define POLL_US (20 * MILLISECOND_US)
// Tracees belong to other threads, which wait for them themselves.
#define PEEK (WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD)

_Noreturn static void execute(char **argv, const struct inheritance *inheritance, int report_fd)
{
	setrlimit(RLIMIT_NOFILE, &inheritance->open_files);
	sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
	execvp(argv[0], argv);
	int code = errno;
	_exit(write(report_fd, &code, sizeof code) == sizeof code ? EXIT_FAILURE : code);
}

struct error *child_start(struct child *child, char **argv, const struct inheritance *inheritance)
{
	// So that a descendant whose parent exits is still known to be one.
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	int ends[2], code = 0;
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(errno, "cannot run %s", argv[0]);
	AUTO(close) int report = ends[0];
	pid_t pid = fork();
	if (pid == 0)
		execute(argv, inheritance, ends[1]);
	if (pid < 0)
		code = errno;
	close(ends[1]);
	if (read(report, &code, sizeof code) > 0)
		waitpid(pid, NULL, 0);
	if (code)
		return error_errno(code, "cannot run %s", argv[0]);
	census_command = pid;
	*child = (struct child){ .pid = pid, .pidfd = (int)syscall(SYS_pidfd_open, pid, 0) };
	return NULL;
}

void child_reap(struct child *child)
{
	for (;;) {
		// A ptrace stop shows here even unasked, and must be left for the tracer.
		siginfo_t info = { 0 };
		if (waitid(P_ALL, 0, &info, PEEK) || !info.si_pid || info.si_code == CLD_TRAPPED)
			return;
		if (info.si_pid == child->pid && !child->exited) {
			child->exited = true;
			child->signal = info.si_code == CLD_EXITED ? 0 : info.si_status;
			child->status = child->signal ? 128 + child->signal : info.si_status;
			close_auto(&child->pidfd);
			return; // Its last CPU time can be read until the next call.
		}
		waitid(P_PID, info.si_pid, &info, PEEK & ~WNOWAIT);
	}
}

// Returns one that is still there, or 0. Signal 0 only looks.
static pid_t signal_tree(struct child *child, struct finder *finder, int signal)
{
	child_reap(child);
	struct found_list tree = { 0 };
	if (finder)
		finder_list(finder, &tree);
	else if (!child->exited)
		PUSH(&tree, { child->pid });
	pid_t survivor = 0;
	FOR_EACH(found, &tree)
		if (launcher_signal(found->pid, signal) || !kill(found->pid, 0) || errno != ESRCH)
			survivor = found->pid;
	free(tree.items);
	return survivor;
}

static pid_t insist(struct child *child, struct finder *finder, int signal)
{
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + GRACE_US;
	pid_t survivor;
	while ((survivor = signal_tree(child, finder, signal)) &&
	       clock_us(CLOCK_MONOTONIC) < deadline_us)
		usleep(POLL_US);
	return survivor;
}

pid_t child_end_tree(struct child *child, struct finder *finder)
{
	signal_tree(child, finder, SIGTERM);
	signal_tree(child, finder, SIGCONT);
	insist(child, finder, 0);
	return insist(child, finder, SIGKILL);
}
