// About a second of observations, on their way from the sampler to the database.
//
// A batch holds its own references, so it outlives the processes it describes. Its times are
// CLOCK_MONOTONIC. It may contain the same process or thread more than once; later entries win.
#pragma once
#include "common/alloc.h"
#include "common/clock.h"
#include "common/map.h"
#include "daemon/locals/changes.h"
#include "daemon/progress/durations.h"
#include "daemon/progress/facts.h"
#include "daemon/runtimes/task_list.h"
#include "daemon/runtimes/view.h"
#include "daemon/target/identity.h"
#include "daemon/target/state.h"
#include "daemon/unwind/stack.h"
#include "daemon/waits/answer.h"

#define BUCKET_US (10 * SECOND_US)

// Totals since the run began.
enum counter {
	COUNTER_TICKS,
	COUNTER_LATE_TICKS,
	COUNTER_KEPT, // A sleeper had not run, so its stack was kept.
	COUNTER_ASLEEP, // These three are captures, by route.
	COUNTER_PERF,
	COUNTER_PTRACE,
	COUNTER_LOST,
	COUNTER_CUT,
	COUNTER_STOPPED_US,
	COUNTER_LONGEST_STOP_US,
	COUNTER_CPU_US, // pmpd's own, all threads.
	COUNTER_WATCHES_REFUSED,
	COUNTER_COUNT,
};
extern const char *const counter_names[COUNTER_COUNT];

struct run {
	int64_t start_mono_us; // Identifies the run.
	int64_t start_us; // The same instant in UTC.
	double rate_hz;
	const char *kind, *capture; // Static strings.
};

struct thread_key {
	struct identity *process;
	pid_t tid;
	uint64_t start_ticks;
};

// A process came under observation (end_us is 0), or that ended.
struct watch_record {
	struct identity *process;
	int64_t start_us, end_us;
	bool exited;
	bool abandoned; // Its open spans and waits end with it, and will not be sent again.
};

// A thread's newest capture. Every thread has one in the first batch that mentions it.
struct thread_record {
	struct thread_key thread;
	char name[THREAD_NAME_BYTES];
	struct stack
		*stack; // NULL for a thread with id 0, which stands for many and is only a name.
	struct state state;
	int64_t at_us;
	int64_t exited_us; // Or 0.
	bool is_missed; // It went between two watches. There is only its key and `exited_us`.
	uint64_t cpu_ns, switches, io_bytes;
};

// To be added to what the bucket already has.
struct sample_record {
	struct thread_key thread;
	struct stack *stack;
	struct state state;
	int64_t n, wall_us, cpu_us;
};

// Sent once with end_us 0 while the sleep lasts, and again when it ends.
struct span_record {
	struct thread_key thread;
	struct stack *stack;
	struct state state;
	int64_t start_us, end_us;
};

// Replaces the thread's facts.
struct facts_record {
	struct thread_key thread;
	int64_t episode_end_us; // If not 0, what it replaces is kept, as having ended then.
	struct facts facts;
};

// Sent whenever the answer changes, and with end_us when it stops being true.
struct ends_record {
	struct thread_key thread;
	struct dated_answer seen;
	int64_t end_us;
};

// Replaces the process's tasks.
struct tasks_record {
	struct identity *process;
	VEC(struct group_record {
		struct task_group facts;
		struct state state;
	}) groups;
};

struct variables_record {
	struct identity *process;
	struct variables_fact fact;
};

// To be added to what the day already has.
struct durations_record {
	struct identity *process;
	struct durations durations;
};

struct text_record {
	struct identity *process;
	int64_t at_us;
	char *text;
};

struct batch {
	struct run run;
	// All samples belong to the UTC bucket that contains start_us. end_us is the heartbeat.
	int64_t start_us, end_us;
	bool ends_run;
	int64_t counters[COUNTER_COUNT];
	VEC(struct watch_record) watches;
	VEC(struct thread_record) threads;
	VEC(struct sample_record) samples;
	VEC(struct span_record) spans;
	VEC(struct facts_record) facts;
	VEC(struct ends_record) ends;
	VEC(struct tasks_record) tasks;
	VEC(struct variables_record) variables;
	VEC(struct durations_record) durations;
	VEC(struct text_record) titles, notices;
	struct map sample_index; // Merges equal samples.
};

struct batch *batch_new(const struct run *run, int64_t start_us);
void batch_free(struct batch *batch); // Accepts NULL.
DEFINE_AUTO(struct batch *, batch_free)
// Appends all the records of `from`, which is left empty.
void batch_move(struct batch *to, struct batch *from);

// These copy their argument and take references to what it points to.
void batch_add_watch(struct batch *batch, const struct watch_record *watch);
void batch_add_thread(struct batch *batch, const struct thread_record *thread);
void batch_add_sample(struct batch *batch, const struct sample_record *sample);
void batch_add_span(struct batch *batch, const struct span_record *span);
void batch_add_ends(struct batch *batch, const struct ends_record *record);
void batch_add_variables(struct batch *batch, struct identity *process,
			 const struct variables_fact *fact);
void batch_add_tasks(struct batch *batch, struct identity *process, const struct task_list *list,
		     const struct task_list *connections);
void batch_add_title(struct batch *batch, struct identity *process, int64_t at_us,
		     const char *text);
void batch_add_notice(struct batch *batch, struct identity *process, const char *text);
// The same, but takes the record's list.
void batch_add_facts(struct batch *batch, const struct facts_record *record);
// Leaves `durations` empty.
void batch_add_durations(struct batch *batch, struct identity *process,
			 struct durations *durations);
