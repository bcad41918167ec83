#include "daemon/capture/timer.h"
#include "common/clock.h"
#include <sys/param.h>

enum {
	SHORTEST_DELAY_NS = 10000,
	LONGEST_DELAY_NS = 2000000,
	// A timer that may not sample the kernel keeps interrupting until it lands in user code.
	USER_DELAY_NS = 100000,
	MOVE_NS = 200000,
	BRIEF_BURST_NS = 100000,
	SHORT_BURST_NS = 1000000,
	FAST_SWITCHES_HZ = 5000, // Above this, any open perf event slows the thread.
	SLOW_SWITCHES_HZ =
		1000, // Below this, an open timer costs it less than a new one each time.
	MOST_UNUSED = 8, // Looks that find it has run, and leave its timer open for nothing.
	WAIT_US = 40,
	FAST_WAIT_US = 1000, // An open timer takes a sixth of the time of such a thread.
};

void timer_note_run(struct timer *timer, uint64_t ran_ns, uint64_t switches, int64_t elapsed_us)
{
	// Averaged over the last few bursts, of which a tick may see thousands or none.
	uint64_t weight = MIN(switches, 8);
	uint64_t burst_ns = (timer->unswitched_ns + ran_ns) / MAX(switches, 1);
	timer->unswitched_ns = switches ? 0 : burst_ns;
	timer->burst_ns = switches ? (timer->burst_ns * (8 - weight) + burst_ns * weight) / 8
				   : MAX(timer->burst_ns, burst_ns);
	timer->switches_fast = (int64_t)switches * SECOND_US > FAST_SWITCHES_HZ * elapsed_us;
	timer->switches_slowly = (int64_t)switches * SECOND_US < SLOW_SWITCHES_HZ * elapsed_us;
	if (!timer->armed_us && ++timer->unused > MOST_UNUSED)
		timer_cancel(timer);
}

// The thread has often left the code that it was seen running by the time a timer is set, and a
// fixed delay would then favour the start of its next burst. A random one favours nothing.
static uint64_t choose_delay_ns(const struct timer *timer, enum timer_aim aim)
{
	uint64_t least_ns = SHORTEST_DELAY_NS + (event_timers_see_kernel() ? 0 : USER_DELAY_NS);
	if (aim == TIMER_NOW)
		return least_ns;
	if (aim == TIMER_SOON)
		return MAX(least_ns, MOVE_NS);
	bool in_bursts = timer->burst_ns < LONGEST_DELAY_NS || aim == TIMER_NEXT_BURST;
	uint64_t range =
		MIN(in_bursts ? 2 * timer->burst_ns : 0, LONGEST_DELAY_NS) + SHORTEST_DELAY_NS;
	// The sum of two spreads more evenly over a burst whose length is only roughly known.
	return least_ns + random() % range + random() % range;
}

bool timer_arm(struct timer *timer, pid_t tid, enum timer_aim aim, size_t stack_bytes,
	       int64_t now_us)
{
	if (!timer->event || aim != timer->aim || timer->burst_ns < LONGEST_DELAY_NS)
		timer->delay_ns = choose_delay_ns(timer, aim);
	timer->aim = aim;
	timer->unused = 0;
	if (timer->event && !event_rearm(timer->event, timer->delay_ns, stack_bytes))
		event_close(TAKE(timer->event));
	if (!timer->event) {
		// One that may be used only once is cheaper with a small buffer.
		size_t bytes = timer->burst_ns < SHORT_BURST_NS ? stack_bytes : EVENT_MOST_BYTES;
		timer->event = event_timer(tid, timer->delay_ns, bytes);
	}
	timer->armed_us = timer->event ? now_us : 0;
	return timer->event;
}

bool timer_is_in_the_way(const struct timer *timer, bool asleep)
{
	return asleep ? timer->switches_fast : timer->burst_ns < BRIEF_BURST_NS;
}

void timer_wait(const struct timer *timer, int64_t extra_us)
{
	int64_t slack_us = timer->switches_fast ? FAST_WAIT_US : WAIT_US;
	event_wait(timer->event, (int64_t)(2 * timer->delay_ns / 1000) + slack_us + extra_us);
}

enum event_result timer_collect(struct timer *timer, bool asleep, struct capture *out)
{
	enum event_result result = event_collect_timer(timer->event, out);
	if (result == EVENT_PENDING)
		return result;
	timer->armed_us = 0;
	// A rearmed timer goes on with what was left of its period, so its lateness says nothing.
	if (asleep || !timer->switches_slowly || !event_timers_see_kernel())
		timer_cancel(timer);
	return result;
}

void timer_cancel(struct timer *timer)
{
	timer->armed_us = 0;
	event_close(TAKE(timer->event));
}
