// The thread that does the sampling, and its replacement when a target holds it up.
#pragma once
#include "common/macros.h"
#include <pthread.h>

struct runners {
	// Guards this and whatever `work` works on. It is never held across a read of a target.
	pthread_mutex_t mutex;
	// Called with the mutex, on the current runner. Returns the CLOCK_MONOTONIC time of the
	// next call.
	int64_t (*work)(void *argument);
	void (*finish)(void *argument); // Called in the same way, when asked to stop.
	void *argument;

	// The rest is private.
	pthread_cond_t changed;
	pthread_t current;
	pid_t tid; // The current one's, once it has begun.
	unsigned started, alive;
	bool stopping, finished;
	uint64_t jobs; // Odd while the current runner is in one.
	struct {
		uint64_t job;
		int64_t at_us, first_cpu_us, cpu_us, still_us;
	} checked;
};

// All of these need the mutex.

// Starts a runner. If there was one, it is replaced, and exits when its job ends.
bool runners_start(struct runners *runners);
// `work` and `finish` put these around anything that may block. The mutex is free in between.
void runners_begin_job(struct runners *runners);
// False if this runner has been replaced, and must return without doing any more.
bool runners_end_job(struct runners *runners);
// Whether the current runner is getting nowhere in a job. It takes several calls to tell.
bool runners_blocked(struct runners *runners);
// Asks for the end, and waits a moment for it. True once `finish` has been done.
bool runners_stop(struct runners *runners);
