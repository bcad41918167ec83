#include "daemon/commands/probe_host.h"
#include "daemon/capture/event.h"
#include "daemon/capture/kernel.h"
#include "daemon/target/access.h"
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define WITHOUT_TIMERS "a running thread has no stack unless it does nothing but compute"
#define CONTAINER_ADVICE "In a container, allow it with `--cap-add %s`."

enum {
	WCHAN_TRIES = 500
};

void probe_add_failure(struct checks *checks, const char *name, struct error *err)
{
	checks_add(checks, CHECK_FAILED, name, err->remedy, "%s", err->message);
	error_free(err);
}

struct error *probe_process(pid_t pid)
{
	AUTO(free) char *path = xasprintf("/proc/%d/task", pid);
	AUTO(close) int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (directory < 0)
		return error_errno(errno == ENOENT ? ESRCH : errno, "process %d", pid);
	struct proc_stat stat;
	pid_t tid = task_find_live(directory, &stat);
	if (tid <= 0)
		return error_new("process %d has exited", pid);
	if (stat.is_kernel)
		return error_new("%d is a kernel thread", pid);
	struct task task;
	task_init(&task, directory, pid, tid);
	struct error *err = access_check(&task);
	task_close(&task);
	return err;
}

static void probe_ptrace(struct checks *checks, pid_t child)
{
	struct error *err = probe_process(child);
	if (err)
		probe_add_failure(checks, "ptrace", error_wrap(err, "even a child of pmpd"));
	else if (ptrace(PTRACE_SEIZE, child, NULL, NULL) == 0)
		checks_add(checks, CHECK_OK, "ptrace", NULL, "stacks can be read");
	else
		checks_add(checks, CHECK_LIMITED, "ptrace",
			   "Record with `--capture no-stop`. In a container, allow it with "
			   "`--cap-add SYS_PTRACE`.",
			   "stacks can be read, but no thread can be stopped: %s", strerror(errno));
}

static void probe_yama(struct checks *checks)
{
	long scope = access_yama_scope();
	if (!scope)
		checks_add(checks, CHECK_OK, "Yama", NULL, "does not restrict anything");
	else if (scope >= 3)
		checks_add(checks, CHECK_FAILED, "Yama",
			   "Lower kernel.yama.ptrace_scope in /etc/sysctl.d, and reboot.",
			   "ptrace_scope is %ld: no process can be watched", scope);
	else if (access_has_capability(CAP_SYS_PTRACE))
		checks_add(checks, CHECK_OK, "Yama", NULL,
			   "ptrace_scope is %ld, which CAP_SYS_PTRACE overrides", scope);
	else
		checks_add(checks, scope == 1 ? CHECK_LIMITED : CHECK_FAILED, "Yama",
			   "Use sudo, or run `sudo sysctl kernel.yama.ptrace_scope=0`.",
			   "ptrace_scope is %ld: %s", scope,
			   scope == 1 ? "only `pmpd watch -- COMMAND` works"
				      : "only root can watch a process");
}

static void probe_other_users(struct checks *checks)
{
	const char *lacking = NULL;
	if (!access_has_capability(CAP_SYS_PTRACE))
		lacking = "CAP_SYS_PTRACE";
	else if (!access_has_capability(CAP_DAC_READ_SEARCH) &&
		 !access_has_capability(CAP_DAC_OVERRIDE))
		lacking = "CAP_DAC_READ_SEARCH";
	if (!lacking) {
		checks_add(checks, CHECK_OK, "other users", NULL, "their processes can be watched");
		return;
	}
	AUTO(free) char *fix = xasprintf(CONTAINER_ADVICE, lacking + strlen("CAP_"));
	checks_add(checks, CHECK_LIMITED, "other users", geteuid() ? "Use sudo." : fix,
		   "their processes cannot be watched without %s", lacking);
}

static void probe_perf(struct checks *checks)
{
	char level[16] = "";
	proc_read_at(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", level, sizeof level);
	long paranoid = strtol(level, NULL, 10);
	AUTO(free) char *grant = xasprintf(CONTAINER_ADVICE, "PERFMON");
	if (event_timers_see_kernel())
		checks_add(checks, CHECK_OK, "perf", NULL,
			   "running threads are sampled without being stopped");
	else if (event_timers_allowed())
		checks_add(checks, CHECK_LIMITED, "perf",
			   geteuid()
				   ? "Use sudo, or run `sudo sysctl kernel.perf_event_paranoid=1`."
				   : grant,
			   "user code only (perf_event_paranoid is %ld), so time in the kernel has "
			   "no stack",
			   paranoid);
	else if (events_allowed())
		checks_add(checks, CHECK_LIMITED, "perf",
			   "Upgrade to Linux " KERNEL_WITH_SAFE_TIMERS " or later.",
			   "perf timers can crash this kernel, so " WITHOUT_TIMERS);
	else
		checks_add(checks, CHECK_LIMITED, "perf",
			   paranoid > 2 ? "Use sudo, grant CAP_SYS_ADMIN, or run `sudo sysctl "
					  "kernel.perf_event_paranoid=1`."
					: grant,
			   "refused (perf_event_paranoid is %ld), so " WITHOUT_TIMERS, paranoid);
}

__attribute__((noinline)) static void trip(void)
{
	__asm__ volatile("");
}

// Some hypervisors accept a breakpoint and never report it, so this one has to fire.
static void probe_call_watches(struct checks *checks)
{
	struct event *tripwire = event_tripwire(gettid(), (uintptr_t)trip, false);
	const char *problem = tripwire ? "they never fire" : strerror(errno);
	trip();
	if (tripwire && event_tripped(tripwire))
		checks_add(checks, CHECK_OK, "call watches", NULL,
			   "a call that never returns can be told from many short ones");
	else
		checks_add(checks, CHECK_LIMITED, "call watches",
			   events_allowed() ? "Use a machine that offers its debug registers."
					    : "Allow perf events, as above.",
			   "no hardware breakpoints (%s), so a spinning thread is only suspected",
			   problem);
	event_close(tripwire);
}

// The kernel says "0" until the child is asleep.
static bool names_waits(pid_t child)
{
	for (int tries = 0; tries < WCHAN_TRIES; tries++, usleep(1000)) {
		AUTO(free) char *wchan = proc_read_all(child, "wchan", NULL);
		if (!wchan || strlen(wchan) > 1)
			return wchan;
	}
	return false;
}

static void probe_kernel_stacks(struct checks *checks, pid_t child)
{
	bool has_waits = names_waits(child);
	AUTO(free) char *stack = proc_read_all(child, "stack", NULL);
	if (!has_waits)
		checks_add(checks, CHECK_LIMITED, "kernel stacks",
			   "Use a kernel built with CONFIG_KALLSYMS.",
			   "the kernel does not say where a thread waits");
	else if (!stack || !*stack)
		checks_add(checks, CHECK_LIMITED, "kernel stacks",
			   "For the rest, run `sudo cat /proc/TID/stack`.",
			   "only the function that a thread waits in is visible");
	else
		checks_add(checks, CHECK_OK, "kernel stacks", NULL,
			   "waits are named, and /proc/TID/stack can be read");
}

static pid_t start_sleeper(void)
{
	pid_t child = fork();
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sleep(60);
	_exit(0);
}

void probe_host(struct checks *checks)
{
	pid_t child = start_sleeper();
	if (child < 0) {
		probe_add_failure(checks, "ptrace", error_errno(errno, "cannot start a process"));
		return;
	}
	probe_ptrace(checks, child);
	probe_yama(checks);
	probe_other_users(checks);
	probe_perf(checks);
	probe_call_watches(checks);
	probe_kernel_stacks(checks, child);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}
