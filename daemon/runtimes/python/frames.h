// A thread's chain of Python frames.
#pragma once
#include "daemon/runtimes/python/interpreter.h"

enum {
	OWNED_BY_C = 3, // This and higher owners mark an entry from C.
	REFERENCE_TAGS = 3, // A frame's references have these bits. With both, it is a bare number.
};

// Of the instruction that the frame is at, in bytes.
int64_t python_frame_offset(struct heap *heap, uint64_t frame, uint64_t code);
// Follows them from `frame` outward, as a provider's `calls` does.
bool python_read_frames(struct python *python, uint64_t frame, int64_t now_us, struct chain *chain);
