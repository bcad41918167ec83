#include "daemon/sampler/idlers.h"
#include "common/clock.h"
#include <sys/param.h>

#define PAUSE_US_PER_IDLER (2 * MILLISECOND_US)
#define LONGEST_PAUSE_US (500 * MILLISECOND_US)
#define LOWEST_THROTTLE 0.1
enum {
	LULL_PARTS = 16, // A pause is at most this part of the lull so far.
};

struct idler {
	void *owner;
	struct lull lull;
	int64_t read_us;
};

void idlers_add(struct idlers *idlers, void *owner, const struct lull *lull, int64_t now_us)
{
	PUSH(&idlers->all, { owner, *lull, now_us });
	idlers->threads += lull->threads;
}

// How long it has run since its lull began, or -1 if it is gone.
static int64_t ran_ns(const struct lull *lull)
{
	struct timespec used;
	if (clock_gettime(lull->clock, &used))
		return -1;
	return used.tv_sec * 1000000000 + used.tv_nsec - lull->cpu_ns;
}

void idlers_poll(struct idlers *idlers, int64_t now_us, double throttle, idler_wake *wake)
{
	int64_t longest_us = (int64_t)(LONGEST_PAUSE_US / MAX(throttle, LOWEST_THROTTLE));
	// A tick that falls within the pause is skipped, so a few idlers are read at every one.
	int64_t most_us = MIN((int64_t)idlers->all.count * PAUSE_US_PER_IDLER, longest_us) -
			  (now_us - idlers->polled_us) / 2;
	for (size_t i = idlers->all.count; i--;) {
		struct idler *idler = &idlers->all.items[i];
		int64_t pause_us = MIN(most_us, (now_us - idler->lull.since_us) / LULL_PARTS);
		bool is_due = now_us >= idler->lull.until_us;
		if (!is_due && now_us - idler->read_us < pause_us)
			continue;
		int64_t ns = ran_ns(&idler->lull);
		if (!is_due && !ns) {
			idler->read_us = now_us;
			continue;
		}
		// It woke at least as long ago as it has run for.
		wake(idler->owner, MAX(idler->read_us, MIN(idlers->polled_us, now_us - ns / 1000)));
		idlers->threads -= idler->lull.threads;
		*idler = idlers->all.items[--idlers->all.count];
	}
	idlers->polled_us = now_us;
}

void idlers_note_exit(struct idlers *idlers, pid_t pid)
{
	FOR_EACH(idler, &idlers->all)
		if (idler->lull.parent_pid == pid)
			idler->lull.until_us = 0;
}

void idlers_wake_all(struct idlers *idlers, idler_wake *wake)
{
	FOR_EACH(idler, &idlers->all)
		wake(idler->owner, MAX(idler->read_us, idlers->polled_us));
	idlers->all.count = idlers->threads = 0;
}
