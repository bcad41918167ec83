// Signs that a thread that runs interpreted code is caught in one call.
//
// No breakpoint tells one long interpreted call from many short ones, because they need make no
// native call, and each new frame takes the place of the last. So a thread is taken to be getting
// work done unless its variables say otherwise: they keep to a few values, or a tight loop counts
// on and on, or a recursion stays where it is.
#pragma once
#include "daemon/runtimes/chain.h"
#include "daemon/runtimes/view.h"

enum {
	FEW_STATES = 48,
};

struct cycle {
	int64_t start_us;
	uint64_t states[FEW_STATES], last_state;
	size_t state_count, samples;
	size_t novel_run; // Samples in a row with the newest state, since it first appeared.
	// The least depth seen is that of the loop. Its own samples are those that show it to move.
	size_t depth, own_samples, last_at_depth;
	size_t bytecode_samples; // In no native call.
	int64_t offset;
};

// A reading of the integers, and which of them have gone only one way up to it.
struct count {
	int64_t seen_us;
	int64_t integers[CHAIN_INTEGERS];
	uint32_t rising, falling;
};

struct counter_run {
	int64_t start_us;
	uint64_t token;
	struct count last, before;
	size_t samples;
	size_t doubts; // Readings in a row that did not follow on from the last.
};

struct recursion {
	int64_t start_us;
	uint64_t token;
};

// All zero is empty.
struct loops {
	struct cycle cycle;
	struct counter_run counter;
	struct recursion recursion;
};

// Adds a sample of the thread running. `in_native` if its innermost call has made a native one.
void loops_add(struct loops *loops, const struct chain *chain, bool in_native, int64_t now_us);
void loops_report(const struct loops *loops, struct interpreted *out);
