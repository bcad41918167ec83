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

long access_yama_scope(void)
{
	char text[16];
	proc_read_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", text, sizeof text);
	return strtol(text, NULL, 10);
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
	long scope = access_yama_scope();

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
	return error_remedy(err,
			    "Detach that one, or use --capture no-stop, which needs no ptrace.");
}

static struct error *check_machine(const struct task *task)
{
	char path[32], header[sizeof(Elf32_Ehdr) + 1];
	snprintf(path, sizeof path, "%d/exe", task->tid);
	if (proc_read_at(task->directory, path, header, sizeof header) <= EI_CLASS ||
	    header[EI_CLASS] != ELFCLASS32)
		return NULL;
	struct error *err = error_new("process %d is a 32-bit program", task->pid);
	err->code = ENOEXEC;
	return error_remedy(err,
			    "pmp supports only 64-bit programs; use gdb or eu-stack for this one.");
}

struct error *access_check(struct task *task)
{
	struct proc_syscall call;
	if (!task_read_syscall(task, &call) && (errno == EPERM || errno == EACCES))
		return access_explain(task->pid, task->tid, errno);
	// Nothing is mapped at 0, but permission is checked first.
	char byte;
	errno = 0;
	if (!proc_read_memory(task->tid, 0, &byte, 1) && (errno == EPERM || errno == ENOSYS))
		return access_explain(task->pid, task->tid, errno);
	return check_machine(task);
}
