// The inside of struct thread, for the files that work on it:
//   look.c decides whether it has to be captured, and how;
//   sleeper.c captures it while it sleeps, and running.c while it does not;
//   delivery.c hands each capture to its account and its observers;
//   thread.c puts what those hold in batches.
#pragma once
#include "daemon/sampler/account.h"
#include "daemon/sampler/group.h"
#include "daemon/sampler/observer.h"
#include "daemon/sampler/running.h"

struct thread {
	struct group *group;
	struct task task;
	bool identified; // Its key has its start time.
	bool is_newborn; // See thread_has_account().
	char name[64];
	struct proc_schedstat counts;
	int64_t active_us; // When it was last seen to have run.
	bool ran_briefly; // Then, for a negligible part of the time since it had before.

	struct capture_plan plan;
	struct snapshot snapshot; // Of the last attempt, which may have been dropped.
	// The newest capture.
	struct stack *stack; // NULL before the first.
	struct state state;
	struct proc_syscall call; // If it was not running.
	uint64_t registers_hash; // If it was.
	int64_t captured_us;
	uint32_t caught_signals;
	int64_t asleep_us; // If it is the first: since when the thread had not run then, or 0.
	int64_t held_us; // The last moment at which it is known to have been true, or 0.
	bool changed; // Since the last batch.

	struct account account;
	struct running running;
	struct observer observer;
};

enum {
	MOST_ATTEMPTS = 6 // At a thread that keeps changing state.
};

// Does not wake it, so only SP and PC are known. False, with errno set, if no capture was made.
bool sleeper_capture(struct thread *thread, enum state_kind kind);
// Its one frame is the function that it waits in. False once that wait is over.
bool sleeper_capture_kernel_thread(struct thread *thread, const struct proc_stat *stat);

// Makes the snapshot the thread's newest capture.
void delivery_adopt(struct thread *thread, const struct state *state);
void delivery_to_progress(struct thread *thread);
void delivery_to_waits(struct thread *thread);
// `stack` is NULL if the time has none.
void delivery_add_sample(struct thread *thread, struct stack *stack);
// All of that, as far as it applies, for an attempt at a running thread.
void delivery_make(struct thread *thread, enum outcome outcome);
// The same for a capture that was asked for earlier.
void delivery_collect(struct thread *thread);
// Gives a newborn its account.
void delivery_come_of_age(struct thread *thread);
