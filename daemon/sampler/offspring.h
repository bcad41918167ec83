// Gets stacks, by inherited perf events, from the threads and processes that one process starts and
// that are not being sampled in their own right.
#pragma once
#include "daemon/sampler/visits.h"

// NULL if perf cannot do it. Close it before the tick's program.
struct offspring *offspring_open(struct visits *visits);
void offspring_close(struct offspring *offspring); // Accepts NULL.

// Call it after the threads' visits. Adds to each tally that is not NULL, and returns how many
// tasks have started since the last call. `life_us` is the CPU time that they usually take, or 0.
size_t offspring_tick(struct offspring *offspring, struct tally *threads, struct tally *processes,
		      int64_t life_us);
