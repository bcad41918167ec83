#include "daemon/target/state.h"
#include "common/alloc.h"
#include "common/ends.h"
#include "common/text.h"
#include "daemon/arch/syscalls.h"
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

const char *state_kind_name(enum state_kind kind)
{
	static const char *const names[] = {
		[STATE_RUNNING] = "running", [STATE_SLEEPING] = "sleeping",
		[STATE_DISK] = "disk",       [STATE_STOPPED] = "stopped",
		[STATE_TRACED] = "traced",   [STATE_FROZEN] = "frozen",
		[STATE_TASK] = "task",
	};
	return names[kind];
}

enum state_kind state_kind_of(char letter)
{
	switch (letter) {
	case 'R':
		return STATE_RUNNING;
	case 'D':
		return STATE_DISK;
	case 'T':
		return STATE_STOPPED;
	case 't':
		return STATE_TRACED;
	default:
		return STATE_SLEEPING;
	}
}

// Goes by the link's text: stat() would wait for the very file system that may be hung.
static const char *descriptor_kind(pid_t tid, int fd, const char *wchan)
{
	AUTO(free) char *link = proc_read_link(tid, "fd/%d", fd);
	if (!link || text_starts_with(link, "anon_inode:"))
		return "";
	if (text_starts_with(link, "pipe:") || strstr(wchan, "pipe_"))
		return "pipe";
	if (text_starts_with(link, "socket:"))
		return "socket";
	return is_terminal_path(link) ? "terminal" : is_kernels_path(link) ? "" : "file";
}

void state_name_syscall(long number, const struct state *before, struct state *out)
{
	// A stop turns a timed wait into restart_syscall.
	if (number == SYS_restart_syscall && before && before->syscall[0])
		memcpy(out->syscall, before->syscall, sizeof out->syscall);
	else if (syscall_name(number))
		snprintf(out->syscall, sizeof out->syscall, "%s", syscall_name(number));
	else if (number >= 0)
		snprintf(out->syscall, sizeof out->syscall, "syscall_%d", (int)number);
}

void state_read(struct task *task, enum state_kind kind, const struct proc_syscall *call,
		const struct state *before, struct state *out)
{
	*out = (struct state){ .kind = kind };
	state_name_syscall(call->number, before, out);
	char wchan[sizeof out->wchan];
	if (task_read(task, TASK_WCHAN, wchan, sizeof wchan) > 1)
		memcpy(out->wchan, wchan, strcspn(wchan, ".")); // Drops ".constprop.0".
	if (text_equal(out->wchan, "do_freezer_trap") || text_equal(out->wchan, "get_signal") ||
	    text_equal(out->wchan, "__refrigerator"))
		out->kind = kind == STATE_SLEEPING || kind == STATE_DISK ? STATE_FROZEN : kind;
	enum syscall_wait wait = syscall_wait(call->number);
	if ((wait == WAIT_SELECT || wait == WAIT_POLL) && !(int)call->arguments[wait == WAIT_POLL])
		strcpy(out->object, "time");
	// A select of one descriptor is of standard input, as at readline's prompt.
	if (wait == WAIT_SELECT && (int)call->arguments[0] == 1 &&
	    text_equal(descriptor_kind(task->tid, STDIN_FILENO, ""), "terminal"))
		strcpy(out->object, "terminal");
	// Only open() waits there, for the other end of a FIFO. A reader may do so all day.
	if ((text_equal(out->wchan, "wait_for_partner") || text_equal(out->wchan, "fifo_open")) &&
	    (call->arguments[1 + (wait == WAIT_PATH_AT)] & O_ACCMODE) == O_WRONLY)
		strcpy(out->object, "pipe");
	if (syscall_is(call->number, SYSCALL_ON_FD))
		snprintf(out->object, sizeof out->object, "%s",
			 descriptor_kind(task->tid, (int)call->arguments[0], out->wchan));
	struct proc_stat stat;
	if (kind == STATE_STOPPED && task_read_stat(task, &stat) && stat.is_job)
		strcpy(out->object, STOPPED_JOB);
}

char *state_find_freezer(pid_t pid)
{
	AUTO(free) char *cgroups = proc_read_all(pid, "cgroup", NULL);
	const char *line = cgroups ? strstr(cgroups, ":freezer:/") : NULL;
	const char *path = line ? strchr(line, '/') : "";
	int length = (int)strcspn(path, "\n");
	if (length < 2)
		return NULL;
	return xasprintf("/sys/fs/cgroup/freezer%.*s/freezer.state", length, path);
}

bool state_is_frozen(const char *freezer)
{
	char text[16];
	return proc_read_at(AT_FDCWD, freezer, text, sizeof text) > 0 &&
	       text_starts_with(text, "FROZEN");
}
