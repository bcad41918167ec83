// What depends on the CPU in V8's frames: see its frame-constants.h and register-*.h.
#pragma once

enum {
	// Bytes below the frame pointer.
	V8_SLOT_MARKER = 8, // Twice the type of a stub's frame. A function has its context here.
	V8_SLOT_FUNCTION = 16,
	V8_SLOT_BYTECODE = 32,
	V8_SLOT_OFFSET = 40, // Baseline code of V8 11 and before has its feedback vector here.
	V8_SLOT_FEEDBACK = 48,

#if defined(__x86_64__)
	V8_REGISTER_BYTECODE = 12,
	V8_REGISTER_OFFSET = 9,
#endif
};
