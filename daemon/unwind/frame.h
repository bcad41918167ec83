// The frames found in one capture, while they still have addresses in their process.
#pragma once
#include "daemon/arch/rule.h"
#include "daemon/target/capture.h"
#include "daemon/unwind/space.h"
#include "daemon/unwind/stack.h"

enum {
	DEEPEST_STACK = 8192
}; // Beyond this, frames are left out of the middle.

struct frame {
	uint64_t pc; // A return address, unless `interrupted`. 0 if it is not a native frame.
	uint64_t sp;
	uint64_t fp; // 0 if unknown.
	// These two are 0 if the frame has no caller, or was interrupted and not called.
	uint64_t cfa; // The caller's SP.
	uint64_t return_slot; // Where the caller's PC is kept; also 0 if that is in a register.
	// Only in an interpreted frame: equal for as long as it may be the same call.
	uint64_t token;
	uint64_t interpreted; // The address of the interpreter's own frame for it, or 0.
	// With a token: it returns to its caller's PC as other calls do, but with that caller's FP.
	bool shares_return;
	bool never_nests; // It enters a runtime, which cannot call back into it.
	bool interrupted; // The innermost frame, or one that a signal interrupted.
	bool generated; // A stepper says that a runtime generated its code, though a file has it.
	struct place place; // Its module is borrowed from the space.
};

// Innermost first. All zero is empty.
struct frames {
	struct frame *items;
	size_t count, capacity;
};

// Appends a frame that is like `model` but for its place.
static inline void frames_add(struct frames *frames, const struct frame *model, struct place place)
{
	PUSH(frames, *model);
	frames->items[frames->count - 1].place = place;
}

// One for each of some frames.
struct frame_registers {
	struct registers *items;
	size_t count, capacity;
};

enum step {
	STEP_DECLINED, // The unwinder is to find the caller itself.
	STEP_FAILED,
	STEP_OUTERMOST,
	STEP_SIGNAL, // A signal handler returns to this frame.
	STEP_CALLER,
	STEP_SWITCHED, // The caller is on another stack, so its SP may be anything.
	STEP_INTERRUPTED, // The caller made no call: its PC is that of the next instruction to run.
};

// Knows frames that no unwind table describes. It is asked first, about each frame as the walk
// reaches it, and fills in the rule that gives its caller. walk.h has what it may use.
struct walk;
struct stepper {
	enum step (*step)(void *context, struct walk *walk, struct rule *rule);
	void *context;
};

enum link_doubt {
	LINK_SEEN, // Or not needed.
	LINK_CERTAIN,
	LINK_WHICH_CALL,
	LINK_WHICH_FUNCTION,
};

// How the caller of a sleeping leaf function was worked out.
struct link_evidence {
	enum link_doubt doubt;
	uint64_t function;
	uint64_t arguments, hash; // A bit for each register that it rests on, and their values.
	bool used_pointer; // It also rests on a function pointer, which may change.
};

// All zero is empty. Release it with free(frames.items).
struct trace {
	struct frames frames;
	size_t left_out;
	bool complete;
	bool copy_too_short;
	bool unfinished; // Time ran out in work that need not be done again.
	bool irregular; // Some frame's size does not follow from its PC alone.
	bool unknown_code; // It led to an address that the space does not have.
	uint64_t other_stack; // SP of the stack that a signal interrupted, if not in the first
			      // range.
	unsigned generation; // Of the space.
	struct link_evidence link;
};
