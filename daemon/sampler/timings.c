#include "daemon/sampler/timings.h"
#include <sys/param.h>

#define LONGEST_DELAY_US MINUTE_US
enum {
	DELAY_PARTS = 8, // A young recording has little else to go by.
	MOST_BARS = 4096,
};

struct task_wait_seen {
	const struct stack *stack;
	int64_t first_us, last_us; // The readings that showed it.
};

static void forget_task_wait(struct timings *timings, struct task_wait_seen *wait)
{
	stack_unref(wait->stack);
	map_remove(&timings->task_waits, wait);
}

void timings_add_tasks(struct timings *timings, const struct task_list *list, int64_t now_us)
{
	if (timings->last_reading_us)
		timings->longest_between_us =
			MAX(timings->longest_between_us, now_us - timings->last_reading_us);
	timings->first_reading_us = timings->first_reading_us ?: now_us;
	timings->last_reading_us = now_us;
	MAP_EACH(struct listed_group, group, &list->groups) {
		const struct task_group *oldest = &group->facts;
		if (group->wait == TASK_RUNNING || !oldest->observed_us || !oldest->stack->depth)
			continue;
		uint64_t key[] = { oldest->id, oldest->observed_us };
		struct task_wait_seen *wait =
			MAP_GET(&timings->task_waits, key, struct task_wait_seen);
		*wait = (struct task_wait_seen){ wait->stack ?: stack_ref(oldest->stack),
						 oldest->observed_us, now_us };
	}
	MAP_EACH(struct task_wait_seen, wait, &timings->task_waits) {
		if (wait->last_us == now_us)
			continue;
		int64_t seen_us = now_us - wait->first_us;
		if (wait->first_us > timings->first_reading_us)
			durations_add_wait(
				&timings->finished, wait->stack,
				(struct length){ seen_us, seen_us + timings->longest_between_us });
		forget_task_wait(timings, wait);
	}
}

void timings_flush(struct timings *timings, const struct tick *tick, int64_t watched_us)
{
	durations_move(&timings->finished, &timings->exited);
	durations_move(&timings->exited, &timings->exiting);
	int64_t delay_us = MIN((tick->now_us - watched_us) / DELAY_PARTS, LONGEST_DELAY_US);
	if (tick->now_us - timings->sent_us < delay_us && timings->finished.bars.count < MOST_BARS)
		return;
	batch_add_durations(tick->batch, tick->identity, &timings->finished);
	timings->sent_us = tick->now_us;
}

void timings_end(struct timings *timings, const struct tick *tick)
{
	batch_add_durations(tick->batch, tick->identity, &timings->finished);
	timings_clear(timings);
}

void timings_clear(struct timings *timings)
{
	durations_clear(&timings->finished);
	durations_clear(&timings->exiting);
	durations_clear(&timings->exited);
	MAP_EACH(struct task_wait_seen, wait, &timings->task_waits)
		forget_task_wait(timings, wait);
	map_clear(&timings->task_waits);
	*timings = (struct timings){ 0 };
}
