#include "daemon/sampler/tally.h"
#include "common/hash.h"
#include "daemon/sampler/account.h"
#include <stdio.h>
#include <sys/param.h>

enum {
	MOST_STACKS = 1024,
	MOST_TICKS_PER_SAMPLE = 4, // To give it more time than this would be a guess.
};

void tally_add(struct tally *tally, const char *name, struct stack *stack, double weight)
{
	if (tally->stacks.count == MOST_STACKS)
		return;
	struct tallied_stack seen = { .stack = stack && stack->depth ? stack_ref(stack) : NULL,
				      .weight = weight };
	snprintf(seen.name, sizeof seen.name, "%s", name);
	PUSH(&tally->stacks, seen);
}

void tally_forget_stacks(struct tally *tally)
{
	FOR_EACH(seen, &tally->stacks)
		stack_unref(seen->stack);
	free(TAKE(tally->stacks.items));
	tally->stacks.count = tally->stacks.capacity = 0;
}

static struct stack *stack_called(const char *name)
{
	AUTO(module_unref) struct module *module = module_named("");
	AUTO(label_unref) struct label *label = label_new(name, NULL, 0);
	return stack_new(&(struct place){ module, label->hash, label }, 1, false);
}

// The samples that share out one flush.
struct sharing {
	const struct tick *tick;
	double wall_per_cpu, queued_per_cpu;
	struct map named; // The threads that have a record in the batch.
};

static void add(struct sharing *sharing, const char *name, struct stack *stack, int64_t n,
		double cpu_us)
{
	const struct tick *tick = sharing->tick;
	// The name stands in for the start time, which tells threads with one id apart.
	struct thread_record record = { { tick->identity, 0, hash_text(0, name) >> 1 } };
	snprintf(record.name, sizeof record.name, "%s", name);
	if (MAP_INSERT(&sharing->named, record.thread.start_ticks))
		batch_add_thread(tick->batch, &record);
	batch_add_sample(tick->batch,
			 &(struct sample_record){ record.thread,
						  stack,
						  { STATE_RUNNING },
						  n,
						  (int64_t)(cpu_us * sharing->wall_per_cpu),
						  (int64_t)cpu_us });
	if (sharing->queued_per_cpu)
		batch_add_sample(
			tick->batch,
			&(struct sample_record){ record.thread,
						 stack,
						 { STATE_RUNNING, .queued = tick->queue },
						 0,
						 (int64_t)(cpu_us * sharing->queued_per_cpu) });
}

void tally_flush(struct tally *tally, const struct tick *tick, bool last)
{
	double cpu_us = (double)tally->cpu_us, tick_us = SECOND_US / tick->rate_hz, weight = 0;
	FOR_EACH(seen, &tally->stacks)
		weight += seen->weight;
	// Any program starts a thread now and then, and is no less idle for that.
	bool is_little = cpu_us < tick_us && !weight;
	if (cpu_us <= 0 || (is_little && !last))
		return;
	struct sharing sharing = { tick, .wall_per_cpu = !is_little };
	if ((double)tally->queued_us >= NOTABLE_QUEUED_SHARE * cpu_us)
		sharing.queued_per_cpu = (double)tally->queued_us / cpu_us;

	AUTO(stack_unref) struct stack *none = stack_called(tally->label);
	double sampled_us = MIN(cpu_us * (1 - tally->unsampled_share),
				weight * MOST_TICKS_PER_SAMPLE * tick_us);
	FOR_EACH(seen, &tally->stacks)
		add(&sharing, *seen->name ? seen->name : tally->label, seen->stack ?: none, 1,
		    sampled_us * seen->weight / weight);
	double rest_us = cpu_us - sampled_us;
	if (rest_us >= 1)
		add(&sharing, tally->label, none, (int64_t)(rest_us / tick_us), rest_us);
	map_clear(&sharing.named);
	tally->cpu_us = tally->queued_us = 0;
	tally_forget_stacks(tally);
}
