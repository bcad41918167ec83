#include "daemon/sampler/running.h"
#include "common/log.h"
#include "daemon/capture/tracer.h"
#include "daemon/sampler/account.h"
#include "daemon/sampler/evidence.h"
#include "daemon/target/access.h"
#include "daemon/target/turn.h"
#include <errno.h>
#include <sys/param.h>

enum {
	SHORTEST_DELAY_NS = 10000,
	LONGEST_DELAY_NS = 2000000,
	BRIEF_BURST_NS = 100000,
	MOST_ATTEMPTS = 5,
	TIMER_WAIT_US = 40,
	SLOW_RATE_HZ = 1, // Below this, a capture would be stale by the next tick.
	INCIDENTAL_SLEEPS = 2, // Page faults and the like.
};
#define LONGEST_WAIT_US SECOND_US

static void deliver(struct thread *thread, bool has_trace, enum counter route)
{
	thread->state = (struct state){ .kind = STATE_RUNNING };
	thread_adopt(thread, has_trace, NULL, route);
	account_capture(thread);
	evidence_observe(thread);
}

static void explain_refusal(struct process *process, pid_t tid)
{
	if (process->warned_ptrace)
		return;
	struct error *err = access_check_untraced(process->pid, tid);
	process->warned_ptrace = err;
	log_error(error_wrap(err, "cannot capture running threads"));
}

static bool stop(struct thread *thread, struct errand errand)
{
	struct process *process = thread->process;
	int64_t stopped_ns, *counters = process->session->counters;
	if (!tracer_capture(&thread->task, &thread->plan, errand, &process->capture, &stopped_ns)) {
		int failure = errno;
		if (failure == EPERM)
			explain_refusal(process, thread->task.tid);
		errno = failure;
		return false;
	}
	thread->stops++;
	counters[COUNTER_PTRACE]++;
	counters[COUNTER_STOPPED_US] += stopped_ns / 1000;
	counters[COUNTER_LONGEST_STOP_US] =
		MAX(counters[COUNTER_LONGEST_STOP_US], stopped_ns / 1000);
	return true;
}

bool running_stop(struct thread *thread)
{
	return stop(thread, (struct errand){ .wants_hidden = true });
}

bool running_may_stop(struct thread *thread)
{
	int64_t before = thread->sleeps;
	if (thread->process->session->route == ROUTE_NO_STOP)
		return false;
	thread->sleeps = task_read_sleeps(&thread->task) - thread->stops;
	bool slept = before && thread->sleeps - before > INCIDENTAL_SLEEPS;
	return !slept && thread->process->now_us - thread->slept_us > SECOND_US;
}

// A stop in the middle of a large transfer would make it return a short count.
static bool ptrace_is_allowed(const struct thread *thread)
{
	return thread->process->session->route != ROUTE_NO_STOP &&
	       thread->process->now_us > thread->transfer_us + 2 * SECOND_US;
}

static bool capture_by_ptrace(struct thread *thread)
{
	bool allowed = ptrace_is_allowed(thread), captured = false, taken = true, more;
	for (int attempt = 0; allowed && attempt < MOST_ATTEMPTS; attempt++) {
		if (!stop(thread, (struct errand){ 0 })) {
			if (errno == EAGAIN && !captured)
				return false;
			break;
		}
		captured = true;
		taken = thread_snapshot(thread, &(struct moment){ &thread->process->capture },
					&more);
		if (!more)
			break;
	}
	account_running(thread);
	if (taken)
		deliver(thread, captured, COUNTER_COUNT);
	return true;
}

// The thread has often left the code that it was seen running by the time a timer is set, and a
// fixed delay would then favour the start of its next burst. A random one favours nothing.
static uint64_t choose_delay_ns(const struct thread *thread)
{
	bool in_bursts = thread->burst_ns < LONGEST_DELAY_NS || thread->asleep;
	uint64_t range =
		MIN(in_bursts ? 2 * thread->burst_ns : 0, LONGEST_DELAY_NS) + SHORTEST_DELAY_NS;
	// The sum of two spreads more evenly over a burst whose length is only roughly known.
	return SHORTEST_DELAY_NS + random() % range + random() % range;
}

static bool arm_timer(struct thread *thread, uint64_t delay_ns)
{
	if (thread->timer_armed_us)
		return true;
	if (thread->process->session->route == ROUTE_PTRACE)
		return false;
	if (thread->timer && !event_rearm(thread->timer))
		event_close(TAKE(thread->timer));
	size_t bytes = thread->timer_is_costly ? thread->plan.bytes : EVENT_MOST_BYTES;
	if (!thread->timer)
		thread->timer = event_timer(thread->task.tid, delay_ns, bytes);
	if (thread->timer)
		thread->timer_armed_us = thread->process->now_us;
	return thread->timer;
}

static void collect_after(struct thread *thread, uint64_t delay_ns)
{
	{
		MAY_BLOCK;
		usleep(delay_ns / 1000 + TIMER_WAIT_US);
	}
	running_collect(thread);
}

// The interpreter's frames are read on both sides of the capture, which should be close together.
static bool capture_interpreted(struct thread *thread)
{
	if (!arm_timer(thread, SHORTEST_DELAY_NS))
		return false;
	account_running(thread);
	collect_after(thread, 0);
	return true;
}

// False if there is no timer to be had, or the stack has just proved too deep for one.
static bool capture_by_timer(struct thread *thread)
{
	uint64_t delay_ns = choose_delay_ns(thread);
	if (!arm_timer(thread, delay_ns))
		return false;
	account_running(thread);
	// Even after it has fired, an open timer adds to each of the thread's context switches.
	bool in_the_way = thread->timer_is_costly && thread->burst_ns < BRIEF_BURST_NS;
	int64_t needed_ptrace_us = thread->needs_ptrace_us;
	if (in_the_way || thread->process->rate_hz < SLOW_RATE_HZ)
		collect_after(thread, 2 * delay_ns);
	return thread->needs_ptrace_us == needed_ptrace_us;
}

bool running_capture(struct thread *thread)
{
	struct process *process = thread->process;
	thread->snapshot.tid = thread->task.tid;
	bool interpreted = snapshot_prepare(process->program, &thread->snapshot, process->now_us);
	if (process->now_us < thread->needs_ptrace_us && running_may_stop(thread))
		return capture_by_ptrace(thread);
	return (interpreted ? capture_interpreted(thread) : capture_by_timer(thread)) ||
	       capture_by_ptrace(thread);
}

void running_catch_next(struct thread *thread)
{
	uint64_t delay_ns = choose_delay_ns(thread);
	if (arm_timer(thread, delay_ns) && thread->bustling)
		collect_after(thread, 2 * delay_ns);
}

static void disarm_timer(struct thread *thread, bool keep)
{
	thread->timer_armed_us = 0;
	if (!keep)
		event_close(TAKE(thread->timer));
}

// A thread that has gone back to sleep may not run again for hours, and without privilege one
// that stays in the kernel is never sampled.
static bool give_up(struct thread *thread)
{
	if (thread->process->now_us - thread->timer_armed_us < LONGEST_WAIT_US)
		return false;
	disarm_timer(thread, false);
	if (thread->asleep || !thread->owed_wall_us) {
		account_unclaimed(thread);
		return false;
	}
	deliver(thread, false, COUNTER_PERF);
	return true;
}

bool running_collect(struct thread *thread)
{
	struct process *process = thread->process;
	if (!thread->timer_armed_us)
		return false;
	if (!event_collect(thread->timer, &process->capture))
		return give_up(thread);
	disarm_timer(thread, thread->burst_ns >= LONGEST_DELAY_NS && !thread->asleep);
	bool more;
	if (!thread_snapshot(thread, &(struct moment){ &process->capture }, &more))
		return false; // The time owed goes to the next capture.
	account_wake(thread);
	bool beyond_perf = thread->plan.bytes > EVENT_MOST_BYTES || thread->plan.second_start;
	if (more && beyond_perf && running_may_stop(thread)) {
		thread->needs_ptrace_us = process->now_us + SECOND_US;
		return false; // The time owed goes to this tick's capture instead.
	}
	deliver(thread, true, COUNTER_PERF);
	return true;
}
