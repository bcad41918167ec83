// The fixed part of V8's frames: see its frame-constants.h.
#pragma once

enum {
	// Bytes below the frame pointer.
	V8_SLOT_MARKER = 8, // Twice the type of a stub's frame. A function has its context here.
	V8_SLOT_FUNCTION = 16,
	V8_SLOT_BYTECODE = 32,
	V8_SLOT_OFFSET = 40, // Baseline code of V8 11 and before has its feedback vector here.
	V8_SLOT_FEEDBACK = 48,
};
