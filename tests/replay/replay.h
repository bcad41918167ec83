// pmpd and pmp each have their own stacks and states, so no file can include the headers of both.
// threads.c is pmpd's side of a replay, and judge.c is pmp's. record.py describes the recordings.
#pragma once
#include "common/clock.h"
#include "common/facts.h"
#include <json.h>

#define THRESHOLD_US (30 * SECOND_US)

// The columns of a recording's rows.
enum {
	FRAME_CALLER,
	FRAME_PC,
	FRAME_SP,
	FRAME_RETURN_SLOT,
	FRAME_INTERRUPTED,
	FRAME_MODULE,
	FRAME_ADDRESS,
	FRAME_NAMES
};
enum {
	LOOK_AT_US,
	LOOK_CPU_NS,
	LOOK_SWITCHES,
	LOOK_SLEEPS,
	LOOK_IO_BYTES,
	LOOK_FRAME,
	LOOK_COMPLETE,
	LOOK_STATE,
	LOOK_IN_SOCKET_CALL,
	LOOK_CALL_RESULT
};

static inline json_object *member(json_object *object, const char *name)
{
	return json_object_object_get(object, name);
}

static inline json_object *item(json_object *array, size_t index)
{
	return json_object_array_get_idx(array, index);
}

static inline int64_t number(json_object *array, size_t index)
{
	return json_object_get_int64(item(array, index));
}

static inline const char *string(json_object *array, size_t index)
{
	return json_object_get_string(item(array, index));
}

// How a recording is played.
struct conditions {
	bool no_perf, no_stops;
	bool in_bursts; // By a new pmpd for two seconds in every ten.
	int64_t tick_us; // By a pmpd that is short of CPU time; or 0, for every look.
};

// What the judge said about the stuck threads.
struct answer {
	struct stuck_thread {
		const char *verdict;
		bool observed;
		const char *function;
		char *stack; // " inner outer "
	} * items;
	size_t count, capacity;
};

struct judge;
struct judge *judge_new(json_object *recording, const struct conditions *conditions);
void judge_free(struct judge *judge);
// These give pmp's form of a stack or a state. `frame` is its innermost, or -1.
const struct stack *judge_stack(struct judge *judge, int64_t frame);
const struct state *judge_state(struct judge *judge, const char *kind, const char *syscall,
				const char *wchan, const char *object);
// Takes `facts`, whose stacks and states are pmp's.
void judge_add(struct judge *judge, json_object *thread, const struct stack *stack,
	       const struct state *state, struct facts facts, int64_t repeat_latency_us,
	       int64_t at_us);
// Judges the threads added since the last call. The answer is valid until the next.
const struct answer *judge_answer(struct judge *judge);

struct threads;
struct threads *threads_new(json_object *recording, const struct conditions *conditions);
void threads_free(struct threads *threads);
// Puts each thread through progress_step() up to `at_us`, and gives its facts to the judge.
void threads_play(struct threads *threads, int64_t at_us, struct judge *judge);
