// The time that one thread spent in one stack and state.
#pragma once
#include "cli/query/site.h"

struct amount {
	double n; // Samples. A fraction where the window cuts through a bucket.
	double wall_us, cpu_us;
};

struct sample {
	const struct thread *thread;
	const struct stack *stack;
	const struct state *state;
	struct wait wait; // As time spent.
	size_t interval; // 0 unless the query has an interval.
	struct amount amount;
	double weight_us; // The time that counts in the query's mode. Above 0.
	bool is_serving; // It is inside a request or a job.
};

static inline struct site sample_site(const struct sample *sample)
{
	struct site site = site_of(sample->stack, sample->state, sample->wait);
	if (site.frame == sample->stack->frames[0] && sample->wait.activity != ACTIVITY_RUNNING)
		site.frame = stack_wait_frame(sample->stack);
	return site;
}

// A thread that is only short of a CPU is where it computes, unless it has yet to return from a
// wait.
static inline bool sample_is_waiting(const struct sample *sample)
{
	enum activity activity = sample->wait.activity;
	if (activity == ACTIVITY_THROTTLED || activity == ACTIVITY_CROWDED)
		return stack_is_in_wait(sample->stack);
	return activity != ACTIVITY_RUNNING;
}
