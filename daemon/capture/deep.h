// Completes a running thread's capture from memory, when its stack is more than perf copies.
#pragma once
#include "daemon/target/capture.h"

// For one thread. All zero is one whose stacks have not needed it.
struct deep {
	struct deep_part { // One for each range of a capture.
		uint64_t start; // Where the last stack that needed it lay, or 0.
		struct range before; // As it was before the capture that is on its way.
		uint8_t *doubts; // For each word, captures to go before it is believed again.
		int rounds; // How often it has been compared.
	} parts[2];
	size_t bytes; // Of each part.
	int left; // Captures for which to keep reading, though they may not need it.
	bool fresh; // The parts have not been compared since they were read.
};

// Call it just before asking for a capture. True if it read anything, in which case the capture
// should be collected promptly.
bool deep_prepare(struct deep *deep, struct target *target);
// Adds to a capture that proved too short what `plan` says is missing, as far as that is known not
// to have changed. True if it is worth unwinding again.
bool deep_extend(struct deep *deep, struct target *target, const struct capture_plan *plan,
		 struct capture *capture);
void deep_clear(struct deep *deep);
