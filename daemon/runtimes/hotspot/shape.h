// How much of its frame generated code has at an instruction, read from the code around it.
#pragma once
#include "daemon/runtimes/hotspot/blobs.h"

struct shape {
	enum {
		SHAPE_LIKELY, // Registers may have been pushed that this does not count.
		SHAPE_CERTAIN, // It is in a prologue or an epilogue.
		SHAPE_MAY_LEAVE, // It is so if the jump ahead is a way out, as an exception takes.
	} kind;
	uint64_t size; // From SP to the caller's SP.
	bool has_link; // Or else FP is the caller's, and the return address where the call left it.
};

// For a blob that has a frame size.
struct shape shape_at(const struct vm *vm, const struct blob *blob, uint64_t pc, bool interrupted);
// The bytes that the instructions before `pc` have pushed since the last jump. Only for a machine
// whose instructions have one length.
uint64_t shape_just_pushed(const struct vm *vm, uint64_t pc);
