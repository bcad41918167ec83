// Adds up a process's durations, so that they reach the database seldom and in few rows.
#pragma once
#include "daemon/sampler/tick.h"

// All zero is empty.
struct timings {
	struct durations finished;
	// What ended with its thread. That is how a thread for each request finishes, but also how
	// a hung process is killed. So it counts only if the process outlives it by a whole flush.
	struct durations exiting, exited;
	int64_t sent_us;

	struct map task_waits; // Of the oldest in each group.
	int64_t first_reading_us, last_reading_us, longest_between_us;
};

// After each reading of tasks. Only the oldest of a group is counted: in an outage thousands may
// time out together, and would soon outnumber the quick waits, of which a reading sees few.
void timings_add_tasks(struct timings *timings, const struct task_list *list, int64_t now_us);
// About once a second. `watched_us` is since when the process has been.
void timings_flush(struct timings *timings, const struct tick *tick, int64_t watched_us);
// Sends what is certain, and drops the rest.
void timings_end(struct timings *timings, const struct tick *tick);
void timings_clear(struct timings *timings);
