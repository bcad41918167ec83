#include "daemon/target/access.h"
#include "common/alloc.h"
#include "daemon/arch/registers.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define GRANT "Run it as root, or grant pmpd CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH."

bool access_has_capability(int capability)
{
	AUTO(free) char *status = proc_read_all(getpid(), "status", NULL);
	const char *mask = proc_find_field(status, "CapEff");
	return mask && (strtoull(mask, NULL, 16) >> capability & 1);
}

static struct error *explain_yama(pid_t pid, long scope)
{
	struct error *err =
		error_new("Yama forbids inspecting process %d (ptrace_scope is %ld)", pid, scope);
	if (scope >= 3)
		return error_remedy(err, "Only a reboot with a lower kernel.yama.ptrace_scope "
					 "can change that.");
	return error_remedy(err, "Run it as root, start the program with `pmpd watch -- COMMAND`, "
				 "or run `sudo sysctl kernel.yama.ptrace_scope=0`.");
}

static struct error *explain_owner(pid_t pid, uid_t uid, bool can_trace)
{
	struct passwd entry, *user = NULL;
	char strings[4096];
	getpwuid_r(uid, &entry, strings, sizeof strings, &user);
	AUTO(free) char *owner = user ? xstrdup(user->pw_name) : xasprintf("uid %u", uid);
	if (can_trace)
		return error_remedy(error_new("process %d belongs to %s, and pmpd lacks the "
					      "capability CAP_DAC_READ_SEARCH",
					      pid, owner),
				    GRANT);
	return error_remedy(error_new("process %d belongs to another user, %s", pid, owner),
			    "Use sudo, or grant pmpd CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH.");
}

static struct error *explain(pid_t pid, pid_t tid, int code)
{
	AUTO(free) char *theirs = proc_read_all(tid, "status", NULL);
	uid_t uid = (uid_t)proc_parse_field(theirs, "Uid");
	bool can_trace = access_has_capability(CAP_SYS_PTRACE);
	bool can_read = access_has_capability(CAP_DAC_READ_SEARCH) ||
			access_has_capability(CAP_DAC_OVERRIDE);
	long scope = proc_read_sysctl("kernel/yama/ptrace_scope");

	if (scope >= 3)
		return explain_yama(pid, scope);
	if (geteuid() == 0 && !can_trace)
		return error_remedy(
			error_new("cannot inspect process %d: pmpd is root, but lacks "
				  "the capability CAP_SYS_PTRACE",
				  pid),
			"In a container, add it with `--cap-add SYS_PTRACE`, or run pmpd "
			"on the host.");
	if (uid != geteuid() && !(can_trace && can_read))
		return explain_owner(pid, uid, can_trace);
	if (scope && !can_trace)
		return explain_yama(pid, scope);
	if (!can_trace || !can_read)
		return error_remedy(error_new("process %d is not dumpable, or has privileges that "
					      "pmpd lacks",
					      pid),
				    GRANT);
	return error_remedy(
		error_errno(code, "inspect process %d", pid),
		"A seccomp filter, SELinux or AppArmor may forbid it: see the audit log.");
}

struct error *access_explain(pid_t pid, pid_t tid, int code)
{
	struct error *err = explain(pid, tid, code);
	err->code = EPERM;
	return err;
}

struct error *access_check_untraced(pid_t pid, pid_t tid)
{
	AUTO(free) char *status = proc_read_all(tid, "status", NULL);
	pid_t tracer = (pid_t)proc_parse_field(status, "TracerPid");
	if (tracer <= 0)
		return NULL;
	AUTO(free) char *name = proc_read_all(tracer, "comm", NULL);
	struct error *err =
		error_new("process %d already has a tracer: %.*s, PID %d", pid,
			  name ? (int)strcspn(name, "\n") : 1, name ? name : "?", tracer);
	err->code = EPERM;
	return error_remedy(err,
			    "Detach that one, or use --capture no-stop, which needs no ptrace.");
}

static struct error *gone(pid_t pid, const char *how)
{
	struct error *err = error_new("%s: %d", how, pid);
	err->code = ESRCH;
	return error_remedy(err, "Look up the PID with `ps ax`, or give the program's name.");
}

static struct error *out_of_descriptors(pid_t pid)
{
	struct error *err = error_new("cannot watch process %d: too many open files", pid);
	err->code = EMFILE;
	return error_remedy(
		err, "Raise pmpd's hard limit (ulimit -Hn, LimitNOFILE=), or narrow the targets.");
}

struct error *access_open(pid_t pid, int *directory, uint64_t *start_ticks)
{
	char path[32], text[4096];
	snprintf(path, sizeof path, "/proc/%d", pid);
	AUTO(close) int top = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (top < 0 && errno == EMFILE)
		return out_of_descriptors(pid);
	if (top < 0 && errno != ENOENT)
		return error_errno(errno, "open %s", path);
	struct proc_stat stat;
	if (proc_read_at(top, "stat", text, sizeof text) <= 0 || !proc_parse_stat(text, &stat))
		return gone(pid, "no such process");
	*start_ticks = stat.start_ticks;
	proc_read_at(top, "status", text, sizeof text);
	pid_t leader = (pid_t)proc_parse_field(text, "Tgid");
	if (leader > 0 && leader != pid)
		return error_remedy(error_new("%d is a thread of process %d", pid, leader),
				    "Watch %d, and pick the thread with `pmp top --tid %d`.",
				    leader, pid);
	*directory = openat(top, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*directory < 0)
		return error_errno(errno, "open %s/task", path);
	return proc_may_keep(*directory) ? NULL : out_of_descriptors(pid);
}

struct error *access_check(int directory, pid_t pid, pid_t *tid, struct proc_stat *stat)
{
	*tid = task_find_live(directory, stat);
	if (*tid < 0)
		return out_of_descriptors(pid);
	if (!*tid)
		return gone(pid, "no such process, or it has exited (a zombie)");
	if (stat->is_kernel && (stat->image = proc_read_kernel_wait(pid)))
		return NULL;
	if (stat->is_kernel)
		return error_remedy(
			error_coded(ESRCH, "%d (%s) is a kernel thread", pid, stat->name),
			"It has no user stack. Read /proc/%d/stack, or use perf.", pid);

	char path[32], text[256];
	snprintf(path, sizeof path, "%d/syscall", *tid);
	if (proc_read_at(directory, path, text, sizeof text) < 0 &&
	    (errno == EPERM || errno == EACCES))
		return access_explain(pid, *tid, errno);
	// Nothing is mapped at 0, but permission is checked first.
	errno = 0;
	if (!proc_read_memory(*tid, 0, text, 1) && (errno == EPERM || errno == ENOSYS))
		return access_explain(pid, *tid, errno);

	snprintf(path, sizeof path, "%d/exe", *tid);
	if (proc_read_at(directory, path, text, EI_NIDENT) <= EI_CLASS ||
	    text[EI_CLASS] != ELFCLASS32)
		return NULL;
	struct error *err = error_new("process %d is a 32-bit program", pid);
	err->code = ENOEXEC;
	return error_remedy(err,
			    "pmp supports only 64-bit programs; use gdb or eu-stack for this one.");
}
