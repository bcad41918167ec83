// Turns a thread's captures into samples and spans, so that each instant of its time and all of
// its CPU time go into exactly one. Time in the run queue gets a state of its own. It does no I/O.
#pragma once
#include "daemon/sampler/tick.h"

// Every healthy thread waits a little for a CPU. Less than this is not told apart.
#define NOTABLE_QUEUED_SHARE 0.1

struct account {
	// Set by the owner.
	struct thread_key thread;

	// For reading only.
	bool asleep; // It is still in the sleep that it was last seen in, as far as is known.
	bool in_span; // That sleep has been given an open span.
	int64_t owed_wall_us; // Spent running, and waiting for a capture to say where.

	// The rest is private.
	struct stack *stack; // Of that sleep.
	struct state state;
	struct stack *sampled; // Where it last ran, or NULL.
	int64_t accounted_us, accounted_tick;
	uint64_t cpu_ns, accounted_cpu_ns, queued_ns;
	int64_t ran_us; // When its CPU time last grew.
	double off_cpu_share; // Of the time that it is seen running, how much it has no CPU.
	// What the kernel has counted on a CPU and in the run queue, and no sample's time stands
	// for.
	double unmatched_cpu_us, unmatched_queued_us;
	int64_t late_us; // How long it waited for a CPU, unseen, at the end of its sleep.
};

// Starts the thread's time afresh from the previous tick.
void account_start(struct account *account, const struct tick *tick);
void account_clear(struct account *account);

// Takes the kernel's counters as they are at this tick.
void account_count(struct account *account, const struct tick *tick,
		   const struct proc_schedstat *counts);
// Whether some of its time may be about to go to the tick's `queue`.
bool account_is_queued(const struct account *account, const struct tick *tick);
// The CPU time so far goes into no sample, except for the last `spared_us`. Returns how much.
int64_t account_skip_cpu(struct account *account, int64_t spared_us);
// It began after the tick before the one that found it running, so it is owed what it had used.
void account_from_birth(struct account *account);
// Whether enough CPU time is in no sample yet to be worth one of its own.
bool account_owes_cpu(const struct account *account, const struct tick *tick);

// The thread is asleep at this tick.
void account_sleep(struct account *account, const struct tick *tick, struct stack *stack,
		   const struct state *state);
// Its sleep lasted until the previous tick.
void account_wake(struct account *account, const struct tick *tick);
// It is running at this tick.
void account_running(struct account *account, const struct tick *tick);
// Gives the time that it has run to a stack. With NULL, that is [lost].
void account_sample(struct account *account, const struct tick *tick, struct stack *stack,
		    const struct state *state);
// Settles that time, because no capture is coming.
void account_unclaimed(struct account *account, const struct tick *tick);

// Puts its sleep up to this tick in the batch: as an open span if it is `lasting`.
void account_flush(struct account *account, const struct tick *tick, bool lasting);
// Puts all that is left in the batch, and ends its span.
void account_close(struct account *account, const struct tick *tick);
