// A perf timer fires some time after it is set, so its capture is usually collected at the next
// tick. We wait for it instead when it must be close in time to something that is read from memory
// (an interpreter's frames, the outer part of a deep stack), or when the open timer is a burden.
//
// Samples are weighted by time, so a tick that gives no capture loses nothing: its time goes to the
// next. That is fair only while the wait is short and has nothing to do with where the thread is.
// Otherwise the time is recorded with no native stack.
#include "daemon/sampler/running.h"
#include "daemon/capture/beside.h"
#include "daemon/capture/tracer.h"
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define LONGEST_WAIT_US SECOND_US
#define WAIT_FOR_PROOF_US (250 * MILLISECOND_US)
enum {
	MOST_STOPS = 5, // For one stack, each copying more.
	MOST_PAUSED_BYTES = 1 << 20, // That a stop copies, unless the user asked for stops.
	RECENT_TICKS = 200,
	LEAST_SYSTEM_SHARE = 100,
	DEEP_RETRIES = 40,
	BESIDE_SAMPLES = 100, // After one that was blurred. Then we see whether it is still needed.
	SLOW_RATE_HZ = 1, // Below this, a capture would be stale by the next tick.
};

void running_rest(struct running *running)
{
	timer_cancel(&running->timer);
	deep_clear(&running->deep);
}

static enum outcome take(struct running *running, struct tick *tick, const struct capture *capture)
{
	if (!capture) // What is there is another thread's.
		capture_clear(&tick->capture);
	struct moment moment = { .capture = capture };
	return snapshot_take(tick->program, running->snapshot, &moment, NULL, tick->now_us)
		       ? OUTCOME_CAPTURED
		       : OUTCOME_PENDING;
}

static bool needs_more(struct running *running, const struct tick *tick)
{
	return trace_adjust_plan(&running->snapshot->trace, &tick->capture, running->plan);
}

static enum method choose_without_timer(struct running *running, const struct tick *tick,
					enum purpose purpose)
{
	struct task_usage usage;
	if (tick->route == ROUTE_AUTO) {
		if (!task_read_usage(running->task, &usage))
			return METHOD_NONE;
		history_add(&running->history, &usage, tick->now_us);
	}
	return route_choose(tick->route, purpose, false, &running->history, tick->now_us);
}

static struct capture_plan plan_for_stop(const struct running *running, const struct tick *tick)
{
	size_t most = tick->route == ROUTE_PTRACE ? CAPTURE_MOST_BYTES : MOST_PAUSED_BYTES;
	return (struct capture_plan){ MIN(running->plan->bytes, most),
				      running->plan->second_start };
}

// Only after METHOD_STOP. Returns 0 or an errno of tracer_capture().
static int stop(struct running *running, struct tick *tick, enum purpose purpose)
{
	const struct frames *last = &running->snapshot->trace.frames;
	struct stop request = {
		.task = running->task,
		.target = tick->program->target,
		.plan = plan_for_stop(running, tick),
		.likely_sp = last->count ? last->items->sp : 0,
		.wants_hidden = purpose == PURPOSE_SPIN,
		.had_breakpoint = running->had_breakpoint,
		.usage = tick->route == ROUTE_PTRACE ? NULL : &running->history.usage,
	};
	int failure = tracer_capture(&request, &tick->capture);
	if (request.seized)
		history_add_stop(&running->history, request.waited_us, tick->now_us);
	running->stops += !failure;
	tick->counters[COUNTER_PTRACE] += !failure;
	tick->counters[COUNTER_STOPPED_US] += request.pause_us;
	tick->counters[COUNTER_LONGEST_STOP_US] =
		MAX(tick->counters[COUNTER_LONGEST_STOP_US], request.pause_us);
	return failure;
}

static enum outcome capture_without_timer(struct running *running, struct tick *tick,
					  bool interpreted, int64_t owed_us)
{
	enum purpose purpose = interpreted ? PURPOSE_NATIVE_CALLS : PURPOSE_STACK;
	enum method method;
	int failure = 0, stops = 0;
	while ((method = choose_without_timer(running, tick, purpose)) == METHOD_STOP &&
	       !(failure = stop(running, tick, purpose))) {
		struct capture_plan used = plan_for_stop(running, tick);
		if (take(running, tick, &tick->capture) == OUTCOME_PENDING)
			return OUTCOME_PENDING;
		bool more = needs_more(running, tick);
		struct capture_plan next = plan_for_stop(running, tick);
		if (!more || ++stops == MOST_STOPS || !memcmp(&used, &next, sizeof next))
			return OUTCOME_CAPTURED;
	}
	if (stops)
		return OUTCOME_CAPTURED;
	if (failure == EAGAIN)
		return OUTCOME_MOVED_ON;
	bool is_short_of_cpu = failure == EBUSY || failure == ETIMEDOUT || method == METHOD_LATER;
	int64_t patience_us = method == METHOD_SOON ? WAIT_FOR_PROOF_US : 0;
	if (is_short_of_cpu)
		patience_us = LONGEST_WAIT_US;
	if (!interpreted && owed_us < patience_us)
		return OUTCOME_PENDING;
	enum outcome outcome = take(running, tick, NULL);
	return outcome == OUTCOME_CAPTURED && failure == EPERM ? OUTCOME_TRACED : outcome;
}

// True if a capture is on its way.
static bool arm(struct running *running, struct tick *tick, enum timer_aim aim,
		struct beside *beside)
{
	if (route_choose(tick->route, PURPOSE_STACK, true, &running->history, tick->now_us) !=
	    METHOD_PERF)
		return false;
	if (running->timer.armed_us)
		return true;
	bool is_deep = deep_prepare(&running->deep, tick->program->target);
	if (!timer_arm(&running->timer, running->task->tid, aim, running->plan->bytes,
		       tick->now_us))
		return false;
	bool asleep = aim == TIMER_NEXT_BURST;
	if (aim == TIMER_SOON)
		beside_go(beside, running->task);
	if (timer_is_in_the_way(&running->timer, asleep))
		timer_wait(&running->timer, 0);
	else if (!asleep && (aim <= TIMER_SOON || is_deep || tick->rate_hz < SLOW_RATE_HZ))
		timer_wait(&running->timer, MILLISECOND_US);
	return true;
}

enum outcome running_capture(struct running *running, struct tick *tick, int64_t owed_us)
{
	bool interpreted = snapshot_prepare(tick->program, running->snapshot, tick->now_us);
	// Chosen beforehand: to try again after a blurred reading would favour long calls.
	if (running->snapshot->view.is_blurred)
		running->beside_samples = BESIDE_SAMPLES;
	bool is_quick = interpreted && running->beside_samples && tick->route != ROUTE_PTRACE;
	running->beside_samples -= is_quick;
	enum timer_aim aim = is_quick ? TIMER_SOON : interpreted ? TIMER_NOW : TIMER_THIS_BURST;
	AUTO(beside_leave) struct beside beside = { 0 };
	while (arm(running, tick, aim, &beside)) {
		int retries = running->retries;
		enum outcome outcome = running_collect(running, tick, false);
		if (interpreted && running->timer.armed_us)
			snapshot_note(tick->program, running->snapshot, tick->now_us);
		if (outcome != OUTCOME_PENDING || retries == running->retries)
			return outcome;
	}
	if (is_quick)
		beside_go(&beside, running->task);
	return capture_without_timer(running, tick, interpreted, owed_us);
}

bool running_catch_next(struct running *running, struct tick *tick)
{
	return arm(running, tick, TIMER_NEXT_BURST, NULL);
}

// On a virtual machine one timer in a hundred is late for no fault of the thread's.
static bool has_system_time(struct running *running)
{
	struct proc_stat stat;
	if (!task_read_stat(running->task, &stat))
		return true;
	uint64_t user = stat.user_ticks - running->user_ticks;
	uint64_t system = stat.system_ticks - running->system_ticks;
	if (user + system > RECENT_TICKS) {
		running->user_ticks += user / 2;
		running->system_ticks += system / 2;
	}
	return system * LEAST_SYSTEM_SHARE >= user;
}

enum outcome running_collect(struct running *running, struct tick *tick, bool asleep)
{
	if (!running->timer.armed_us)
		return OUTCOME_PENDING;
	enum event_result result = timer_collect(&running->timer, asleep, &tick->capture);
	if (result == EVENT_PENDING) {
		// A thread that has gone back to sleep may not run again for hours, and without
		// privilege one that stays in the kernel is never sampled.
		if (tick->now_us - running->timer.armed_us < LONGEST_WAIT_US)
			return OUTCOME_PENDING;
		timer_cancel(&running->timer);
		return asleep ? OUTCOME_EXPIRED : take(running, tick, NULL);
	}
	const struct capture_plan *plan = running->plan;
	bool is_beyond_perf;
	do {
		if (take(running, tick, &tick->capture) == OUTCOME_PENDING)
			return OUTCOME_PENDING;
		is_beyond_perf = needs_more(running, tick) &&
				 (plan->bytes > EVENT_MOST_BYTES || plan->second_start);
	} while (is_beyond_perf &&
		 deep_extend(&running->deep, tick->program->target, plan, &tick->capture));
	// Later, trying again would give the time of deep stacks to shallow ones.
	if (is_beyond_perf && running->retries < DEEP_RETRIES) {
		running->retries++;
		return OUTCOME_PENDING;
	}
	running->retries = DEEP_RETRIES;
	tick->counters[COUNTER_PERF]++;
	if (result == EVENT_ON_TIME || !has_system_time(running))
		return OUTCOME_CAPTURED;
	return running->snapshot->view.interpreted.present ? take(running, tick, NULL)
							   : OUTCOME_LATE;
}

enum outcome running_give_up(struct running *running, struct tick *tick)
{
	timer_cancel(&running->timer);
	return take(running, tick, NULL);
}

bool running_stop_for_spin(struct running *running, struct tick *tick, struct quiet_stretch past)
{
	running->history.past = past;
	return choose_without_timer(running, tick, PURPOSE_SPIN) == METHOD_STOP &&
	       !stop(running, tick, PURPOSE_SPIN);
}
