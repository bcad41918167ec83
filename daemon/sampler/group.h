// What the threads of one process have in common.
#pragma once
#include "daemon/progress/facts.h"
#include "daemon/sampler/tally.h"
#include "daemon/sampler/timings.h"
#include "daemon/target/quota.h"
#include "daemon/waits/peers.h"
#include "daemon/waits/waits.h"

struct group {
	struct tick tick;
	int directory; // /proc/PID/task
	struct waits *waits;
	struct peers peers;
	struct earlier_threads earlier; // From an earlier pmpd, until they have been looked at.
	struct changes changes;
	bool frozen;
	struct quota quota;
	bool has_offspring; // Inherited events are getting stacks for `short_threads`.
	// Told of the stacks of the first tick.
	void (*foresee)(void *argument, const struct stack *stack);
	void *argument;

	// Set by the threads.
	struct timings timings;
	struct snapshot model; // Of a sleeper. The next is likely to be alike.
	bool ran;
	bool is_interpreted; // Some thread has had an interpreter's frames.
	struct tally short_threads;
	int64_t exec_cpu_us; // How much of the main thread's CPU time its last program recorded.
	int64_t still_us; // None of them has run since.
	bool new_image; // The process has made an exec, and this tick should go no further.
	bool warned_denied, warned_traced;
	int64_t samples, stackless_samples; // Of running threads.
};
