// For how long a thread has not slept. Samples miss short sleeps, so the kernel's count decides.
#include "daemon/progress/step.h"

static void restart(struct awake *awake, struct look *look)
{
	if (awake_holds(awake))
		look_ends(look, awake->start_us);
	awake->start_us = look->wants_cpu ? look->now_us : 0;
	awake->start_cpu_ns = look->seen->counts.cpu_ns;
}

static void add_count(struct awake *awake, struct look *look)
{
	const struct observation *seen = look->seen;
	int64_t now_us = look->now_us, sleeps = seen->probes.voluntary_switches - seen->stops;
	// The kernel also counts the waits for a runtime's lock.
	int64_t slept =
		awake->counted_us && !awake->shared_lock ? MAX(sleeps - awake->sleeps, 0) : 0;
	awake->strays_us =
		MAX(awake->strays_us, now_us - STRAY_SLEEPS_AT_ONCE * STRAY_SLEEP_EVERY_US);
	awake->strays_us = MIN(awake->strays_us + slept * STRAY_SLEEP_EVERY_US, now_us + 1);
	bool sleepy = slept && awake->strays_us > now_us;
	if (sleepy)
		restart(awake, look);
	if (sleepy || !awake->counted_us)
		awake->counted_us = now_us;
	if (sleeps != awake->sleeps)
		awake->slept_cpu_ns = seen->counts.cpu_ns;
	awake->sleepy = sleepy;
	awake->shared_lock = false;
	awake->sleeps = sleeps;
	awake->read_us = now_us;
	awake->switches = seen->counts.switches;
}

void awake_update(struct awake *awake, struct look *look)
{
	const struct observation *seen = look->seen;
	awake->stops = seen->stops;
	awake->shared_lock |= seen->interpreted.lock_contended;
	// An uninterruptible sleep may be a page fault, so it is left to the count.
	bool sleeps = !look->wants_cpu && seen->state.kind != STATE_DISK;
	if (sleeps || !awake->start_us) {
		restart(awake, look);
		awake->counted_us = 0;
	}
	if (look->wants_cpu && seen->probes.has_switches)
		add_count(awake, look);

	// Whether to ask for the count. A thread that has not switched at all cannot have slept.
	uint64_t switches = seen->counts.switches - awake->switches;
	bool may_have_slept = !awake->counted_us || awake->sleepy || switches;
	int64_t age_us = look->now_us - awake->start_us;
	int64_t every_us = age_us < COUNT_EARLY_FOR_US ? COUNT_EARLY_EVERY_US : COUNT_EVERY_US;
	bool is_due = age_us >= COUNT_AFTER_US && look->now_us - awake->read_us >= every_us;
	look->breakpoints->request.voluntary_switches =
		look->wants_cpu && may_have_slept && (is_due || switches > COUNT_AFTER_SWITCHES);
}

struct quiet_stretch awake_quiet_stretch(const struct awake *awake, int64_t quiet_us)
{
	// Until then it cannot have used more CPU time than had passed.
	int64_t moved_ns = (int64_t)awake->start_cpu_ns + MAX(quiet_us - awake->start_us, 0) * 1000;
	return (struct quiet_stretch){ MAX(moved_ns, (int64_t)awake->slept_cpu_ns), awake->sleeps };
}

void awake_resume(struct awake *awake, const struct observation *seen)
{
	const struct earlier_thread *earlier = seen->earlier;
	const struct awake_fact *old = &earlier->facts.awake;
	int64_t strays =
		STRAY_SLEEPS_AT_ONCE + (seen->now_us - earlier->end_us) / STRAY_SLEEP_EVERY_US;
	if (awake->start_us && seen->probes.has_switches &&
	    awake->sleeps - old->voluntary_switches <= strays) {
		awake->start_us = old->start_us;
		awake->start_cpu_ns = earlier->cpu_ns - old->cpu_us * 1000;
		if (awake->sleeps == old->voluntary_switches)
			awake->slept_cpu_ns = awake->start_cpu_ns;
	}
}
