// No ptrace stop is harmless. A thread that is inside a system call takes it for a signal: some
// calls fail with EINTR, which the tracer can undo, and a large write, send or read returns a short
// count, which nobody can. /proc does not say whether a running thread is in a call, and it could
// enter one a microsecond later anyway. So by default we go by its history, and stop only a thread
// that has shown that it does not make such calls.
//
// No one counter shows that:
// - Sleeps (voluntary switches) show every call that blocked. Only those show send() and recv(),
//   and a send that never blocks is never cut short.
// - The io file shows large writes that have not blocked yet, and large reads.
// - System time shows a long call that is under way, which io counts only when it returns.
//
// A thread may compute for a long time between such calls. So the present stretch of computing must
// be well beyond the longest that was seen to end, and a thread that has made a large write is not
// stopped for its stack again. What remains is the first such call that a thread makes after a long
// stretch, if it begins in the tens of microseconds around a stop.
//
// Where the tracer cannot undo EINTR, a sleep in a call that fails so counts as a large write.
//
// A thread that is suspected of spinning comes back to the same registers and stack again and
// again. It may make calls in that loop, as long as they neither sleep nor move data.
#include "daemon/capture/route.h"
#include "common/clock.h"
#include "daemon/arch/syscalls.h"
#include <limits.h>
#include <sys/param.h>

#define MILLISECOND_NS INT64_C(1000000)
// How long a thread must have computed for, in CPU time.
#define SHORT_PROOF_NS (20 * MILLISECOND_NS) // If it has never done much else.
#define LONG_PROOF_NS (1000 * MILLISECOND_NS)
#define WRITER_PROOF_NS (10000 * MILLISECOND_NS) // For the few stops that confirm a spin.
#define LONGEST_PROOF_NS (60000 * MILLISECOND_NS)
#define MOST_SYSTEM_NS (20 * MILLISECOND_NS) // It is counted in steps of 10 ms.
#define AFTER_FRAGILE_US (2 * SECOND_US) // All the care that --capture ptrace takes.
#define SLOW_STOP_US (20 * MILLISECOND_US)
enum {
	REST_PER_WAIT = 5,
	STRETCH_FACTOR = 4,
	START_UP_SLEEPS = 8,
	SYSTEM_SHARE = 8, // Page faults, interrupts and our stops may take an eighth.
};

const char *const route_names[ROUTE_COUNT] = {
	[ROUTE_AUTO] = "auto",
	[ROUTE_PTRACE] = "ptrace",
	[ROUTE_NO_STOP] = "no-stop",
};

void history_add(struct history *history, const struct task_usage *usage, int64_t now_us)
{
	const struct task_usage before = history->usage;
	int64_t sleeps = usage->sleeps - before.sleeps - history->stops -
			 (usage->major_faults - before.major_faults);
	history->sleeps += MAX(sleeps, 0);
	history->stops = 0;

	int64_t system_ns = history->system_ns + usage->system_ns - before.system_ns -
			    (usage->cpu_ns - before.cpu_ns) / SYSTEM_SHARE;
	history->system_ns = MAX(0, MIN(system_ns, MOST_SYSTEM_NS));
	bool in_kernel = system_ns > MOST_SYSTEM_NS;

	// Only totals are known, so small calls can hide a large one.
	int64_t written = usage->written_bytes - before.written_bytes;
	int64_t read = usage->read_bytes - before.read_bytes;
	bool wrote_much = written > PIPE_BUF, read_much = read > PIPE_BUF;
	if (written > PIPE_BUF * MAX(usage->writes - before.writes, 1))
		history->fragile_us = now_us;
	history->communicates |= history->sleeps > START_UP_SLEEPS || wrote_much;
	history->uses_kernel |= in_kernel;

	// The first reading covers the thread's whole life, and does not say when anything was.
	bool is_first = !before.cpu_ns;
	if (is_first && usage->cpu_ns > SHORT_PROOF_NS && read > PIPE_BUF * usage->reads)
		history->communicates = true;
	bool ends_stretch =
		is_first ? history->communicates : sleeps > 0 || wrote_much || read_much;
	if (ends_stretch || in_kernel) {
		history->longest_ns = MAX(history->longest_ns, before.cpu_ns - history->stretch_ns);
		history->stretch_ns = usage->cpu_ns;
	}
	if (ends_stretch || (!is_first && (read || written)))
		history->moved_ns = usage->cpu_ns;
	if (is_first && history->past.since_ns && history->past.sleeps == usage->sleeps)
		history->moved_ns = MIN(history->moved_ns, history->past.since_ns);
	if (!is_first && (usage->reads != before.reads || usage->writes != before.writes))
		history->called_ns = usage->cpu_ns;
	history->usage = *usage;
}

// Nothing else is sampled during that wait, so it may take only a small share of the time.
void history_add_stop(struct history *history, int64_t waited_us, int64_t now_us)
{
	history->stops++;
	if (waited_us > SLOW_STOP_US)
		history->queued_until_us = now_us + REST_PER_WAIT * waited_us;
}

void history_add_sleep(struct history *history, const struct proc_syscall *call, bool on_socket,
		       int64_t now_us)
{
	// A socket's calls fail if it has a timeout, which cannot be seen.
	bool may_fail = on_socket || syscall_is(call->number, SYSCALL_FAILS_ON_STOP);
	if (syscall_is_large_transfer(call->number, call->arguments) ||
	    (may_fail && !KERNEL_RESTARTS_CALLS))
		history->fragile_us = now_us;
}

enum method route_choose(enum route route, enum purpose purpose, bool has_timer,
			 const struct history *history, int64_t now_us)
{
	bool is_fragile = history->fragile_us;
	enum method stop = now_us < history->queued_until_us ? METHOD_LATER : METHOD_STOP;
	if (route == ROUTE_PTRACE)
		return is_fragile && now_us - history->fragile_us < AFTER_FRAGILE_US ? METHOD_NONE
										     : stop;
	if (purpose != PURPOSE_SPIN && has_timer)
		return METHOD_PERF;
	if (route == ROUTE_NO_STOP || purpose == PURPOSE_NATIVE_CALLS ||
	    (purpose == PURPOSE_STACK && is_fragile))
		return METHOD_NONE;

	int64_t cpu_ns = history->usage.cpu_ns;
	int64_t proof_ns = history->communicates ? LONG_PROOF_NS : SHORT_PROOF_NS;
	proof_ns = MAX(proof_ns, MIN(STRETCH_FACTOR * history->longest_ns, LONGEST_PROOF_NS));
	if (purpose == PURPOSE_SPIN) {
		proof_ns = MAX(proof_ns, is_fragile ? WRITER_PROOF_NS : 0);
		return cpu_ns - history->moved_ns < proof_ns ? METHOD_NONE : stop;
	}
	proof_ns = MAX(proof_ns, history->uses_kernel ? LONG_PROOF_NS : 0);
	if (cpu_ns - history->stretch_ns < proof_ns)
		return proof_ns < LONG_PROOF_NS ? METHOD_SOON : METHOD_NONE;
	return cpu_ns - history->called_ns < SHORT_PROOF_NS ? METHOD_SOON : stop;
}
