#include "daemon/runtimes/loops.h"
#include "common/clock.h"
#include "common/hash.h"
#include <sys/param.h>

enum {
	FEWEST_SAMPLES = 4,
	SAMPLES_PER_STATE = 3,
	SETTLED_RUN = 3, // A new state that stays is a new job, or the start of the loop.
	OWN_SHARE = 5, // A loop that is nearly always in its callees is handing out jobs.
	LONGEST_ABSENCE = 32,
	LEAST_STEPS_HZ = 10000, // A slower counter counts jobs.
	SAMPLES_PER_DOUBT = 8, // So that a job is not taken for much longer than it was.
	MOST_DOUBTS = 8,
	RECURSION_DEPTH = 6,
};

// How many of the innermost calls are parts of the next.
static size_t count_inline(const struct chain *chain)
{
	size_t count = 0;
	while (count + 1 < chain->calls.count && chain->calls.items[count].is_inline)
		count++;
	return count;
}

static bool is_known(const struct cycle *cycle, uint64_t state)
{
	for (size_t i = 0; i < cycle->state_count; i++)
		if (cycle->states[i] == state)
			return true;
	return false;
}

static void add_state(struct cycle *cycle, uint64_t state, int64_t now_us)
{
	bool known = is_known(cycle, state);
	bool stays = cycle->novel_run && state == cycle->last_state;
	cycle->novel_run = stays ? cycle->novel_run + 1 : !known;
	if (!cycle->start_us || cycle->novel_run == SETTLED_RUN ||
	    (!known && cycle->state_count == FEW_STATES) ||
	    cycle->samples - cycle->last_at_depth > LONGEST_ABSENCE)
		*cycle = (struct cycle){ .start_us = now_us, .depth = SIZE_MAX };
	if (!is_known(cycle, state))
		cycle->states[cycle->state_count++] = state;
	cycle->last_state = state;
	cycle->samples++;
}

static void follow_cycle(struct cycle *cycle, const struct chain *chain, bool in_native,
			 int64_t now_us)
{
	const struct interpreted_call *innermost = chain->calls.items;
	add_state(cycle, hash_word(innermost->token, chain->values_hash), now_us);
	cycle->bytecode_samples += !in_native;
	size_t depth = chain->calls.count - count_inline(chain);
	if (depth > cycle->depth)
		return;
	if (depth < cycle->depth)
		cycle->own_samples = 0;
	cycle->own_samples += !in_native || innermost->offset != cycle->offset;
	cycle->depth = depth;
	cycle->offset = innermost->offset;
	cycle->last_at_depth = cycle->samples;
}

enum movement {
	BROKEN, // Nothing has kept to one direction.
	STILL,
	COUNTED,
	WANDERED, // Something has moved, but none of those that keep to a direction.
};

static enum movement count_on(const struct count *from, const struct chain *chain, int64_t now_us,
			      struct count *to)
{
	int64_t least = (now_us - from->seen_us) / (SECOND_US / LEAST_STEPS_HZ) + 1;
	uint32_t moved = 0;
	*to = (struct count){ now_us, .rising = from->rising, .falling = from->falling };
	for (size_t i = 0; i < CHAIN_INTEGERS; i++) {
		to->integers[i] = chain->integers[i];
		int64_t step = (int64_t)((uint64_t)to->integers[i] - (uint64_t)from->integers[i]);
		to->rising &= ~((uint32_t)(step < 0) << i);
		to->falling &= ~((uint32_t)(step > 0) << i);
		moved |= (uint32_t)(step >= least || step <= -least) << i;
	}
	uint32_t steady = (to->rising | to->falling) & chain->is_integer;
	return !steady ? BROKEN : steady & moved ? COUNTED : moved ? WANDERED : STILL;
}

// A number on the heap may be freed and reused while it is read, and then has any value. So a
// counter that has been running outlasts a few readings that disagree, of which the last that it
// took may be one.
static bool carry_on(struct counter_run *run, const struct chain *chain, int64_t now_us)
{
	struct count next;
	enum movement movement = count_on(&run->last, chain, now_us, &next);
	// Variables that never change would keep a run going by themselves.
	if (movement == COUNTED || movement == STILL || (movement == WANDERED && !run->samples)) {
		run->before = movement == COUNTED ? run->last : run->before;
		run->last = next;
		run->samples += movement == COUNTED;
		run->doubts = 0;
		return true;
	}
	if (run->samples < FEWEST_SAMPLES)
		return false;
	if (count_on(&run->before, chain, now_us, &next) == COUNTED)
		run->last = next;
	return ++run->doubts <= MIN(1 + run->samples / SAMPLES_PER_DOUBT, MOST_DOUBTS);
}

static void follow_counter(struct counter_run *run, const struct chain *chain, int64_t now_us)
{
	uint64_t token = chain->calls.items[count_inline(chain)].token;
	if (run->token == token && carry_on(run, chain, now_us))
		return;
	*run = (struct counter_run){
		now_us, token, { now_us, .rising = chain->is_integer, .falling = chain->is_integer }
	};
	memcpy(run->last.integers, chain->integers, sizeof chain->integers);
}

static void follow_recursion(struct recursion *recursion, const struct chain *chain, int64_t now_us)
{
	const struct interpreted_call *all = chain->calls.items;
	uint64_t token = 0;
	// From the outermost, allowing for two functions that call each other.
	for (size_t i = chain->calls.count, run = 0; !token && i-- > 2;) {
		run = all[i].code == all[i - 2].code ? run + 1 : 0;
		token = run + 2 == RECURSION_DEPTH ? all[i - 2].token : 0;
	}
	if (token != recursion->token)
		*recursion = (struct recursion){ token ? now_us : 0, token };
}

void loops_add(struct loops *loops, const struct chain *chain, bool in_native, int64_t now_us)
{
	if (chain->values_hash)
		follow_cycle(&loops->cycle, chain, in_native, now_us);
	follow_counter(&loops->counter, chain, now_us);
	follow_recursion(&loops->recursion, chain, now_us);
}

void loops_report(const struct loops *loops, struct interpreted *out)
{
	const struct cycle *cycle = &loops->cycle;
	if (cycle->samples >= FEWEST_SAMPLES + SAMPLES_PER_STATE * cycle->state_count &&
	    cycle->own_samples * OWN_SHARE >= cycle->samples)
		out->repeating_us = cycle->start_us;
	out->advancing_us = loops->counter.samples >= FEWEST_SAMPLES ? loops->counter.start_us
								     : loops->recursion.start_us;
	// The interpreter has counters of its own, which can keep the registers from repeating.
	if (!out->advancing_us && cycle->bytecode_samples * 3 >= cycle->samples)
		out->advancing_us = out->repeating_us;
}
