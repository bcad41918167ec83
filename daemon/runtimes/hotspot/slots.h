// Where HotSpot keeps things in a frame.
#pragma once
#include "daemon/arch/registers.h"
#include <hotspot.h> // Those that depend on the machine.

// In bytes from the frame pointer. Every frame has the first two, though compiled code then uses
// the register for other things.
enum {
	SLOT_RETURN = 8,
	SLOT_CALLER_FP = 0,
	SLOT_CALLER_SP = -8, // The rest are the interpreter's.
	SLOT_METHOD = -24,
};
