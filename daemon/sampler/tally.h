// CPU time that the kernel has counted and no thread's account has, and the stacks that show where
// such time goes. The amount is exact, and the stacks only share it out. It does no I/O.
//
// It is stored under threads with id 0, one for each name, so rows do not grow with the number of
// tasks that came and went.
#pragma once
#include "daemon/sampler/tick.h"

// All zero, but for `label`, is empty.
struct tally {
	const char *label; // The function, and the thread's name, of time that has no stack.
	int64_t cpu_us, queued_us; // To add to.
	double unsampled_share; // Of that time, how much the stacks cannot stand for.

	VEC(struct tallied_stack {
		char name[16];
		struct stack *stack;
		double weight;
	}) stacks; // Private.
};

// A task called `name` was seen running. `stack` may be NULL. It stands for `weight` samples.
void tally_add(struct tally *tally, const char *name, struct stack *stack, double weight);
// Puts the time in the batch. A little may wait for more, unless this is the `last` chance.
void tally_flush(struct tally *tally, const struct tick *tick, bool last);
void tally_forget_stacks(struct tally *tally);
