#include "cli/query/pool.h"
#include "common/hash.h"
#include <ctype.h>
#include <sys/param.h>

#define BUSY_SHARE 0.9
#define LEAST_QUEUED 0.5

struct tally {
	size_t interval, workers;
	const char *address; // Of the longest queue.
	double busy_us, queued_us, longest_us;
	bool has_spare;
};

// The threads of a pool are named alike but for a number, and started in the same way.
static uint64_t kind_of(const struct sample *sample)
{
	uint64_t kind = HASH(sample->interval, (uintptr_t)sample->thread->process->name);
	for (const char *c = sample->thread->name; *c; c++)
		kind = isdigit((unsigned char)*c) ? kind : hash_word(kind, (uint64_t)*c);
	return hash_word(kind, sample->stack->frames[sample->stack->depth - 1]->function->index);
}

static uint64_t worker_of(const struct sample *sample)
{
	return HASH(sample->interval, (uintptr_t)sample->thread);
}

struct map pools_find(const struct sample *samples, size_t count,
		      int64_t (*sampled_us)(const void *context, size_t interval),
		      const void *context)
{
	struct map pools = { 0 };
	AUTO(map_clear) struct map tallies = { 0 };
	AUTO(map_clear) struct map workers = { 0 };
	AUTO(map_clear) struct map kinds = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct sample *sample = &samples[i];
		size_t interval = sample->interval;
		struct tally *tally = MAP_GET(&tallies, interval, struct tally);
		tally->interval = interval;
		if (state_is_queue(sample->state)) {
			tally->queued_us += sample->amount.wall_us;
			if (sample->amount.wall_us > tally->longest_us)
				tally->address = sample->state->peer.address;
			tally->longest_us = MAX(tally->longest_us, sample->amount.wall_us);
		} else if (!state_is_task(sample->state) && sample->is_serving &&
			   sample->thread->tid) {
			uint64_t worker = worker_of(sample), kind = kind_of(sample);
			tally->workers += MAP_INSERT(&workers, worker);
			MAP_INSERT(&kinds, kind);
		}
	}
	for (size_t i = 0; i < count && workers.count; i++) {
		const struct sample *sample = &samples[i];
		uint64_t worker = worker_of(sample), kind = kind_of(sample);
		size_t interval = sample->interval;
		struct tally *tally = MAP_GET(&tallies, interval, struct tally);
		if (!MAP_FIND(&workers, worker))
			tally->has_spare |= MAP_FIND(&kinds, kind) != NULL;
		else if (sample->wait.activity != ACTIVITY_IDLE)
			tally->busy_us += sample->amount.wall_us;
	}
	MAP_EACH(struct tally, tally, &tallies) {
		struct pool *pool = MAP_ADD(&pools, tally->interval, struct pool);
		double whole_us = (double)MAX(sampled_us(context, tally->interval), 1);
		pool->address = tally->address;
		if (tally->queued_us >= LEAST_QUEUED * whole_us)
			pool->queued = tally->queued_us / whole_us;
		// A master looks like a worker that is never used, but not while clients queue.
		if (tally->busy_us >= BUSY_SHARE * whole_us * (double)tally->workers &&
		    (pool->queued > 0 || (tally->workers > 1 && !tally->has_spare)))
			pool->workers = tally->workers;
	}
	return pools;
}
