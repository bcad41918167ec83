// One reading of a thread's chain of interpreted calls.
#pragma once
#include "daemon/unwind/trace.h"

enum {
	CHAIN_LONGEST = DEEPEST_STACK / 2,
	CHAIN_SKIMMED = 5,
	CHAIN_INTEGERS = 16,
};

struct interpreted_call {
	struct label *label; // A reference.
	uint64_t address, code; // Of the interpreter's frame, and of the function that it runs.
	int64_t offset; // Of the instruction, in any unit.
	bool is_entry; // It was called from C, and so has a native frame of the evaluator.
	bool is_inline; // For loops.h it is a part of its caller, as a built-in or a loop's body
			// is.
	uint64_t locals_hash; // Of whatever else in the frame stands still while it makes a call.
	uint64_t token; // Of all that, for it and its callers. The provider leaves it alone.
};

// All zero is empty.
struct chain {
	// These two are set for the provider.
	bool skim; // Only touch the memory of the innermost CHAIN_SKIMMED frames, and add no call.
	bool search; // The thread may be new to the interpreter, so a look through its lists is
		     // due.

	VEC(struct interpreted_call) calls; // Innermost first.
	bool cut; // The outermost are missing.
	bool unlocked; // The thread has let go of the interpreter, as for a long native call.

	// For loops.h, from a provider that can read variables.
	uint64_t values_hash; // Of those of the innermost few calls, with numbers by value; or 0.
	// The innermost call's integers, other than arguments, with a bit for each that is one.
	int64_t integers[CHAIN_INTEGERS];
	uint32_t is_integer;
};

void chain_make_tokens(struct chain *chain);
// How many of the outermost are the same calls in both.
size_t chain_shared(const struct chain *a, const struct chain *b);
void chain_keep_outermost(struct chain *chain, size_t count);
struct chain chain_copy(const struct chain *chain);
void chain_clear(struct chain *chain); // Leaves it empty.
#define chain_clear_auto chain_clear
