// Looks at one thread, tick after tick, and hands what it sees to its account, to the progress
// stage and to the process's waits.
#pragma once
#include "daemon/runtimes/carriers.h"
#include "daemon/sampler/group.h"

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

uint64_t thread_start_ticks(const struct thread *thread); // 0 until it has been read.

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
