// Where HotSpot keeps things in a frame.
#pragma once
#include "daemon/runtimes/hotspot/jvm.h"
#include "daemon/target/capture.h"
#include <hotspot.h> // Those that depend on the machine.

// In bytes from the frame pointer. Every frame has the first two, which are its link, though
// compiled code then uses the register for other things.
enum {
	SLOT_RETURN = 8,
	SLOT_CALLER_FP = 0,
	SLOT_CALLER_SP = -8, // The rest are the interpreter's.
	SLOT_ARGUMENTS = -16, // Of the Java call that it is making, or 0.
	SLOT_METHOD = -24,
	LINK_BYTES = 16,
	CALL_BYTES = ARCH_HAS_LINK ? 0 : 8, // That a call pushes.
};

// 0 if the copy does not have it.
static inline uint64_t slots_word(const struct capture *capture, uint64_t address)
{
	uint64_t word;
	return capture_word(capture, address, &word) ? word : 0;
}

static inline uint64_t slots_bytecode(const struct jvm *jvm, uint64_t fp)
{
	return fp + (jvm->vm.version == 8 ? SLOT_BYTECODE_IN_8 : SLOT_BYTECODE);
}
