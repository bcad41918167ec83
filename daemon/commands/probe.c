// The part of `pmp doctor` that has to touch a process.
#include "common/check.h"
#include "common/store/store.h"
#include "common/text.h"
#include "daemon/capture/event.h"
#include "daemon/capture/kernel.h"
#include "daemon/commands/commands.h"
#include "daemon/sandbox/filter.h"
#include "daemon/select/finder.h"
#include "daemon/target/access.h"
#include <errno.h>
#include <libgen.h>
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

// Frees `err`.
static void probe_add_failure(struct checks *checks, const char *name, struct error *err)
{
	checks_add(checks, CHECK_FAILED, name, err->remedy, "%s", err->message);
	error_free(err);
}

// Fails as watching that process would, without disturbing it.
static struct error *probe_process(pid_t pid)
{
	AUTO(close) int directory = -1;
	uint64_t start_ticks;
	struct proc_stat stat;
	pid_t tid;
	struct error *err = access_open(pid, &directory, &start_ticks);
	return err ? err : access_check(directory, pid, &tid, &stat);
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
	long scope = proc_read_sysctl("kernel/yama/ptrace_scope");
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
	long paranoid = proc_read_sysctl("kernel/perf_event_paranoid");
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

static void probe_call_watches(struct checks *checks)
{
	const char *problem = event_breakpoints_problem();
	if (!problem)
		checks_add(checks, CHECK_OK, "call watches", NULL,
			   "a call that never returns can be told from many short ones");
	else
		checks_add(checks, CHECK_LIMITED, "call watches",
			   events_allowed() ? "Use a machine that offers its debug registers."
					    : "Allow perf events, as above.",
			   "no hardware breakpoints (%s), so a spinning thread is only suspected",
			   problem);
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

// What this user can do on this host, found by trying it on pmpd itself and on a child.
static void probe_host(struct checks *checks)
{
	pid_t child = fork();
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sleep(60);
		_exit(0);
	}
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

// pmpd creates missing folders, so the nearest one that exists decides.
static struct error *check_writable(const char *path)
{
	AUTO(free) char *copy = xstrdup(path);
	char *nearest = copy;
	while (eaccess(nearest, W_OK) != 0) {
		if (errno != ENOENT || text_equal(nearest, "."))
			return error_remedy(error_errno(errno, "cannot write %s", nearest),
					    "Choose another place with --db or $PMP_DB.");
		nearest = dirname(nearest);
	}
	return NULL;
}

static void probe_database(struct checks *checks, const char *path)
{
	AUTO(store_close) sqlite3 *db = NULL;
	struct error *err = check_writable(path);
	if (!err && access(path, F_OK) == 0)
		err = store_open_reader(path, &db);
	if (err)
		probe_add_failure(checks, "database", err);
	else
		checks_add(checks, CHECK_OK, "database", NULL, "%s can be %s", path,
			   db ? "written" : "created");
	if (geteuid() != 0 && eaccess(STORE_SYSTEM_PATH, R_OK) != 0 && errno == EACCES)
		checks_add(checks, CHECK_LIMITED, "database",
			   "Run `sudo usermod -aG pmp $USER`, and log in again.",
			   "the system's, %s, cannot be read", STORE_SYSTEM_PATH);
}

static void probe_sandbox(struct checks *checks)
{
	pid_t child = fork();
	if (child == 0) {
		struct error *err = filter_recorder(0);
		_exit(err ? err->code : 0);
	}
	int status = 0;
	int code = child < 0 || waitpid(child, &status, 0) < 0 ? errno
		   : WIFEXITED(status)                         ? WEXITSTATUS(status)
							       : EPERM;
	if (code)
		checks_add(checks, CHECK_LIMITED, "sandbox", FILTER_REMEDY,
			   "no seccomp filter (%s), so " FILTER_MISSING, strerror(code));
	else
		checks_add(checks, CHECK_OK, "sandbox", NULL,
			   "pmpd cannot write to a process, run a program or use the network");
}

// Hundreds of workers would all fail alike, so only the first of each kind is told.
static void probe_found(struct checks *checks, const struct found_list *all)
{
	AUTO(error_free) struct error *traced = NULL;
	size_t refused = 0;
	FOR_EACH(found, all) {
		struct error *err = probe_process(found->pid);
		if (err && !refused++)
			probe_add_failure(checks, "target", TAKE(err));
		error_free(err);
		traced = traced ? traced : access_check_untraced(found->pid, found->pid);
	}
	if (refused < all->count)
		checks_add(checks, CHECK_OK, "target", NULL, "%zu of %zu %s can be watched",
			   all->count - refused, all->count,
			   all->count == 1 ? "process" : "processes");
	if (traced)
		checks_add(checks, CHECK_LIMITED, "target", traced->remedy, "%s", traced->message);
}

static struct error *probe_targets(struct checks *checks, struct choices *choices)
{
	AUTO(finder_stop) struct finder *finder = NULL;
	struct selectors *selectors = &choices->items[0].selectors;
	struct error *err = selectors_refresh(selectors);
	err = err ? err : finder_start(choices, false, &finder);
	if (err)
		return err;
	struct found_list found = { 0 };
	finder_list(finder, &found);
	probe_found(checks, &found);
	free(found.items);
	for (size_t i = 0; i < selectors->count; i++)
		if (!finder_has_matched(finder, 0, i))
			return choice_explain_miss(&selectors->items[i]);
	return NULL;
}

struct error *cmd_probe(struct invocation *invocation)
{
	struct settings *settings = invocation->settings;
	AUTO(checks_clear) struct checks checks = { 0 };
	probe_host(&checks);
	probe_sandbox(&checks);
	probe_database(&checks, settings->database);
	struct error *err =
		settings->choices.count ? probe_targets(&checks, &settings->choices) : NULL;
	if (err)
		probe_add_failure(&checks, "target", err);
	checks_write(&checks, stdout);
	return NULL;
}
