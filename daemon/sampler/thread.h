// Looks at one thread, tick after tick, and hands what it sees to its account, to the progress
// stage and to the process's waits.
#pragma once
#include "daemon/progress/facts.h"
#include "daemon/runtimes/carriers.h"
#include "daemon/sampler/tally.h"
#include "daemon/sampler/timings.h"
#include "daemon/target/quota.h"
#include "daemon/waits/peers.h"
#include "daemon/waits/waits.h"

// What the threads of one process have in common.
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

// What one visit found.
struct visit {
	int64_t ran_ns; // Added to its CPU counter.
	bool looked; // Its stack could not be kept.
	bool unread; // A shortage kept it from being read.
	bool gone; // It has exited, and its account is closed.
	bool active; // It is running, or has run since the visit before.
	bool dozing; // It is asleep, wakes only for a moment, and has no capture on its way.
	bool never_ran; // It has been asleep since it was first seen.
};

struct thread *thread_new(struct group *group, pid_t tid);
void thread_free(struct thread *thread);

struct visit thread_visit(struct thread *thread);
// Waits a moment for a capture that is on its way, at the end of a recording.
void thread_settle(struct thread *thread);

// False until a thread that began during the watch has been seen asleep or seen twice. If it exits
// before that, its time goes to the group's `short_threads`, and it leaves no rows.
bool thread_has_account(const struct thread *thread);

// Adds it to a map of struct carrier, if it has been captured.
void thread_add_carrier(struct thread *thread, struct map *carriers);

// The rest never block.

void thread_start_watch(struct thread *thread);
void thread_end_watch(struct thread *thread, bool exited);
// Puts its time up to this tick in the batch. True if it is in a long sleep, and there will be
// nothing more to put there until it runs.
bool thread_flush(struct thread *thread);
// Lets go of the files, events and memory that a long sleeper does not need.
void thread_rest(struct thread *thread);
// Its state may have changed without it running.
void thread_doubt_sleep(struct thread *thread);
