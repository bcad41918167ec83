// Where HotSpot keeps things on this machine. Offsets are in bytes.
#pragma once
#include "daemon/arch/registers.h"

#if defined(__x86_64__)
enum {
	// From the frame pointer. Every frame has the first two, though compiled code then uses the
	// register for other things.
	SLOT_RETURN = 8,
	SLOT_CALLER_FP = 0,
	SLOT_CALLER_SP = -8, // The rest are the interpreter's.
	SLOT_METHOD = -24,
	SLOT_LOCALS = -56, // But not in JDK 8.
	SLOT_BYTECODE_IN_8 = -56,
	SLOT_BYTECODE = -64,

	// In the interpreter.
	REGISTER_BYTECODE = 13,
	REGISTER_ENTRY_SP = 13, // The caller's SP, until the frame has been built.
	REGISTER_ENTRY_RETURN = 0, // The return address, while room is made for the locals.
	REGISTER_EXIT_SP = 3, // The same two, once the frame has been taken down.
	REGISTER_EXIT_RETURN = 13,
};
#endif
