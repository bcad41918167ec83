#include "cli/query/pool.h"
#include "common/hash.h"
#include "common/map.h"
#include <ctype.h>
#include <sys/param.h>

#define BUSY_SHARE 0.9
#define LEAST_QUEUED 0.5

struct tally {
	size_t workers;
	double busy_us, queued_us, longest_us;
	bool has_spare;
};

// The threads of a pool are named alike but for a number, and started in the same way.
static uint64_t kind_of(const struct sample *sample)
{
	uint64_t kind = hash_word(sample->interval, (uintptr_t)sample->thread->process->name);
	for (const char *c = sample->thread->name; *c; c++)
		kind = isdigit((unsigned char)*c) ? kind : hash_word(kind, (uint64_t)*c);
	return hash_word(kind, sample->stack->frames[sample->stack->depth - 1]->function->index);
}

static uint64_t worker_of(const struct sample *sample)
{
	return hash_word(sample->interval, (uintptr_t)sample->thread);
}

struct pool *pools_find(const struct sample *samples, size_t count, const int64_t *sampled_us,
			size_t interval_count)
{
	struct pool *pools = xcalloc(interval_count, sizeof *pools);
	AUTO(free) struct tally *tallies = xcalloc(interval_count, sizeof *tallies);
	AUTO(map_clear) struct map workers = { 0 };
	AUTO(map_clear) struct map kinds = { 0 };
	for (size_t i = 0; i < count; i++) {
		const struct sample *sample = &samples[i];
		struct tally *tally = &tallies[sample->interval];
		if (state_is_queue(sample->state)) {
			tally->queued_us += sample->amount.wall_us;
			if (sample->amount.wall_us > tally->longest_us)
				pools[sample->interval].address = sample->state->peer.address;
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
		if (!MAP_FIND(&workers, worker))
			tallies[sample->interval].has_spare |= MAP_FIND(&kinds, kind) != NULL;
		else if (sample->wait.activity != ACTIVITY_IDLE)
			tallies[sample->interval].busy_us += sample->amount.wall_us;
	}
	for (size_t i = 0; i < interval_count; i++) {
		const struct tally *tally = &tallies[i];
		double whole_us = (double)MAX(sampled_us[i], 1);
		if (tally->queued_us >= LEAST_QUEUED * whole_us)
			pools[i].queued = tally->queued_us / whole_us;
		// A master looks like a worker that is never used, but not while clients queue.
		if (tally->busy_us >= BUSY_SHARE * whole_us * (double)tally->workers &&
		    (pools[i].queued > 0 || (tally->workers > 1 && !tally->has_spare)))
			pools[i].workers = tally->workers;
	}
	return pools;
}
