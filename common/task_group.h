// Tasks of one process that are in the same wait at the same place. As in facts.h, it says only
// what has held, and its times are CLOCK_MONOTONIC in pmpd and UTC once stored. Unknown is 0 or
// NULL.
#pragma once
#include "common/hash.h"
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

enum {
	TASK_MOST_AWAITED = 8
};

// Each program has its own form of these.
struct stack;
struct state;

// Tasks have kept arriving, and hardly any have left.
struct growth {
	int64_t start_us, last_us; // The last is when the count last rose.
	int64_t first_count, rises;
};

struct task_group {
	uint64_t key;
	const char *noun; // "goroutine"
	const struct stack *stack, *creator;
	// Its kind is "task" or "running", its wchan the runtime's word for the wait, and its
	// object one of task_wait_names.
	const struct state *state;
	int64_t count;
	int64_t checked_us; // When all this was last found to be so.
	struct growth growth;

	// The rest is about the member that has waited longest.
	uint64_t id, progress;
	const char *name;
	int64_t start_us; // Of its wait, or of the call that it is running.
	int64_t observed_us; // It has not run since the reading at this time.
	pid_t carrier_tid;
	bool timed;
	const char *object; // A lock, or the peer of a socket.
	int64_t asked_us; // Since when that peer has owed it a reply.
	uint64_t awaited[TASK_MOST_AWAITED];
	pid_t awaited_tid;

	// Of a task that every reading found computing: the depth of the call that has lasted, how
	// often its registers were seen, and how often they were as they had been before.
	int64_t call_depth, tests, matches;
	int64_t quiet_us; // Its threads have not been seen to move data since then.
};

// What stands for a task where a thread's id is wanted, as for the holder of a lock. It is below 0.
static inline pid_t task_tid(uint64_t id)
{
	return -1 - (pid_t)(hash_word(0, id) % INT32_MAX);
}

struct task_id_text {
	char text[24];
};

// An id is either a count or an address.
static inline struct task_id_text task_id_text(uint64_t id)
{
	struct task_id_text out;
	snprintf(out.text, sizeof out.text, id >> 32 ? "%#" PRIx64 : "%" PRIu64, id);
	return out;
}
