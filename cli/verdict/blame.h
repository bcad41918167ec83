// Which frame to look at. Frames are given as indexes into a stack.
#pragma once
#include "cli/query/subject.h"

// For a call that has not returned, in its own stack.
size_t blame_call(const struct call_fact *call);
// For a loop that keeps going to sleep at `pause`, and of whose calls `lasting` is the innermost
// that has not returned. That may be NULL.
size_t blame_pause(const struct stack *pause, const struct call_fact *lasting);

// How many of the program's own functions the frame at `index` was called through.
size_t blame_count_callers(const struct stack *stack, size_t index);
// Whether that frame is what a thread other than the main one was started for.
bool blame_is_thread_body(const struct subject *subject, const struct stack *stack, size_t index);
// Whether that frame is main(), or the like.
bool blame_is_entry(const struct stack *stack, size_t index);
