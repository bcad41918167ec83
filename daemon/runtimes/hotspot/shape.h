// How much of its frame generated code has at an instruction, read from the code around it.
#pragma once
#include "daemon/runtimes/hotspot/slots.h"

struct shape {
	uint64_t size; // From SP to the caller's SP.
	bool has_link; // Or else FP is the caller's, and the return address where the call left it.
	enum {
		SHAPE_LIKELY, // Registers may have been pushed that this does not count.
		SHAPE_CERTAIN, // It is in a prologue or an epilogue.
		SHAPE_MAY_LEAVE, // It is so if the jump ahead is a way out, as an exception takes.
	} kind;
};

static inline struct shape shape_at_entry(void)
{
	return (struct shape){ CALL_BYTES, false, SHAPE_CERTAIN };
}

static inline struct shape shape_whole(const struct blob *blob)
{
	return (struct shape){ blob->frame_size, true };
}

// For a blob that has a frame size.
struct shape shape_at(const struct vm *vm, const struct blob *blob, uint64_t pc, bool interrupted);
// For code that has no frame, by what it has pushed since the last jump. This reads backwards, so
// instructions must all have one length.
struct shape shape_so_far(const struct vm *vm, uint64_t pc);
