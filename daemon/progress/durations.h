// A histogram of how long finished calls and waits took, for each place.
#pragma once
#include "common/map.h"
#include "daemon/unwind/stack.h"

struct duration_bar {
	const struct stack *stack; // All of a wait's. Of a call, only its own frame.
	bool is_wait;
	int64_t under_us; // A round number, which none of them can have exceeded.
	int64_t count;
	int64_t total_us; // As samples measured them.
};

// All zero is empty.
struct durations {
	struct map bars;
};

// What samples know of a length: it was about `measured_us`, and cannot have been above `most_us`.
struct length {
	int64_t measured_us, most_us;
};

// These take their own references.
void durations_add_call(struct durations *durations, const struct place *place,
			struct length length);
void durations_add_wait(struct durations *durations, const struct stack *stack,
			struct length length);
// Adds all of `from`, which is left empty.
void durations_move(struct durations *to, struct durations *from);
void durations_clear(struct durations *durations);
