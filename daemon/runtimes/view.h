// A thread's stack as its programmer would see it: the native trace, with the frames and names
// that runtimes supply.
#pragma once
#include "daemon/unwind/trace.h"

enum {
	THREAD_NAME_BYTES = 192 // Java's servers put addresses and requests in theirs.
};

// What an interpreter's own state says about whether the thread gets anywhere.
struct interpreted {
	bool present; // If not, the rest is zero.
	bool evaluating; // It was caught in the very loop that runs bytecode.
	bool awaits_lock; // It sleeps for the interpreter's global lock, which is being passed
			  // round.
	bool lock_contended; // That lock has lately changed hands.
	int64_t repeating_us; // Since when one loop's variables have kept to a few values, or 0.
	int64_t advancing_us; // Since when one loop or recursion has gone on, or 0.
};

// All zero is empty.
struct view {
	// Innermost first. An interpreted frame has a token, and the PC and SP of the native frame
	// that runs it. Their places are borrowed from the stack that was made of them.
	struct frames frames;
	// The first frame is not in that stack. It is a native call into the interpreter's own
	// code.
	bool first_is_hidden;
	bool cut;
	bool knows_holders; // Some runtime of the process can say who holds its locks.
	bool is_blurred; // The thread moved on while an interpreter's frames were read.
	struct interpreted interpreted;
	char name[THREAD_NAME_BYTES]; // What the runtime calls the thread, or "".
};
