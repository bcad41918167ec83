// What a thread's homes say about what it is doing now.
//
// The calls under a home are a main loop, which is not meant to return. A call made from that loop
// is a request, which is.
#pragma once
#include "cli/query/subject.h"

// Whether the thread is still in the loop of a wait that it kept going back to.
bool homes_any(const struct subject *subject);
// Whether it has been back, since `since_us`, to one that a rule knows to be a wait for work.
bool homes_visited(const struct subject *subject, int64_t since_us);
// The home from whose loop the frame at `index` was called, if the thread has not been back to it
// since `since_us` nor settled into a loop of its own further in; or NULL.
const struct home_fact *homes_left_for(const struct subject *subject, const struct stack *stack,
				       size_t index, int64_t since_us);
// The loop's own frame, in the home's stack.
const struct frame *homes_loop_frame(const struct home_fact *home);
