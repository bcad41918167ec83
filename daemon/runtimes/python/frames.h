// A thread's chain of Python frames.
#pragma once
#include "daemon/runtimes/python/interpreter.h"

// Follows them from `frame` outward, as a provider's `calls` does.
bool python_read_frames(struct python *python, uint64_t frame, int64_t now_us, struct chain *chain);
