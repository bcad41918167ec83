// Tells a loop that is stuck on a failing system call from a periodic job that has one in it.
#pragma once
#include "cli/query/subject.h"

// Whether a call of the thread's has been failing since `cutoff_us`, and still is.
bool retries_go_on(const struct subject *subject, int64_t cutoff_us);
// Where it has been pausing between rounds, in a wait with this trait; or NULL.
const struct stack *retries_pause(const struct subject *subject, unsigned trait, int64_t cutoff_us);
// Whether that is trouble in a loop that is not known to be inside a request. `loop` is the index
// of its frame in `pause`, which is NULL if the thread does not sleep.
bool retries_are_futile(const struct subject *subject, const struct stack *pause, size_t loop,
			int64_t cutoff_us);
