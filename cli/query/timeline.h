// A profile summed by interval: how many threads were doing what, and when nothing is known.
#pragma once
#include "cli/query/profile.h"

struct period {
	struct window window; // One interval, or a whole gap.
	int64_t sampled_us; // 0 in a gap.
	double threads[ACTIVITY_COUNT]; // On average, while it was sampled.
	double all_threads;
	// A sample of the user's function and peer with the most time, and their share. It is on
	// their heaviest line. NULL if all was idle.
	const struct sample *top;
	double top_percent;
	struct pool pool;
};

struct timeline {
	VEC(struct period) periods; // In order, and covering the whole window.
};

struct timeline *timeline_new(const struct profile *profile);
void timeline_free(struct timeline *timeline); // Accepts NULL.
DEFINE_AUTO(struct timeline *, timeline_free)

// The shortest round interval that divides `length_us` into no more than about `count`.
int64_t timeline_choose_interval_us(int64_t length_us, int count);
