// What the samples show of a loop: which lines of its function it covers, and what it calls.
#pragma once
#include "cli/query/profile.h"

struct loop {
	int first_line, last_line; // Or 0.
	const char *callees[4]; // The first that were seen.
	size_t callee_count;
	bool has_more_callees;
};

// The index of the frame that holds the loop: that at `index`, or the innermost of the program's
// own that was inlined there and that the samples never leave.
size_t loop_holder(const struct profile *profile, const struct thread *thread,
		   const struct stack *stack, size_t index);
// The loop in the frame at `index` of a thread's stack. Its text belongs to `catalog`.
struct loop loop_find(const struct profile *profile, struct catalog *catalog,
		      const struct thread *thread, const struct stack *stack, size_t index);
