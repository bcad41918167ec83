// What is known about a thread at one moment: the input of a verdict.
#pragma once
#include "cli/query/catalog.h"
#include "cli/query/window.h"
#include "common/ends.h"
#include "common/facts.h"
#include "common/task_group.h"

// The other end of a wait, as pmpd's looks at it found it.
struct ends {
	struct end *items;
	size_t count, capacity;
	const char *variable; // The lock's name, or NULL.
	int64_t start_us, checked_us; // The first and last looks.
	int64_t steady_us; // The thread has not run since the look at this time; or 0.
	int64_t moved_us; // The last look that showed a write getting on; or 0.
	bool is_pending; // There are none because the first look has yet to finish.
};

// What history says of the call or the wait that a thread is in. All zero is nothing.
struct usual {
	const struct function *function;
	bool is_wait; // It is about the wait in that function, and not about all of its call.
	int64_t count; // How many were seen to finish.
	int64_t under_us; // Nine in ten of those took less.
	int64_t limit_us; // Up to this age one is no finding; or 0.
	int64_t since_us; // Of the one that the thread is in.
};

struct variable {
	const char *name; // The catalog's.
	bool changes;
};

// Those of which neither is known are left out. Arguments come last.
struct variables {
	struct variable *items;
	size_t count, capacity;
};

// Of a process that is known from other tools' dumps. Otherwise all zero.
struct dumped {
	int64_t count; // Of the dumps that have a thread of the last one.
	int64_t span_us; // From the first of those to the last.
	bool is_deadlocked; // Its runtime said so in the last.
};

struct subject {
	const struct catalog *catalog; // That all of this is from.
	const struct thread *thread;
	const struct stack *stack; // Its newest.
	const struct state *state;
	struct wait wait;
	const char *title; // Its process's command line at that moment, or NULL.
	struct policy policy;
	int64_t at_us; // The moment.
	// 0 for the present. Threads whose episodes ended together share a number, latest first.
	size_t episode;
	int64_t ended_us; // When these facts stopped holding, or 0 if they are the newest.
	bool has_watches; // pmpd could set call watches.
	bool is_burst; // By `pmpd sample`.
	bool is_instant; // From a core file or from dumps, so nothing was watched.
	struct dumped dumped;
	struct latency latency; // Of the pmpd that found them.
	struct facts facts; // Those that hold at that moment.
	struct ends ends;
	struct usual usual; // Looked up only if it would be a finding.
	struct variables variables; // Of its interpreted loop, if its state seems to repeat.
	// If it stands for a group of tasks; then `thread` has a tid below 0. Otherwise all zero.
	struct task_group task;
	bool is_named; // The user asked about this very process.
	bool is_incidental; // Nobody did, and it was recorded with the whole host.
	bool is_filtered; // The query may have left out other threads of its process.
	bool is_bystander; // It is here only because another waits for it.
};

struct subjects {
	struct subject *items;
	size_t count, capacity;
};

void subject_clear(struct subject *subject);
void subjects_clear(struct subjects *subjects);

// pmpd has only just found it asleep, and has yet to see who or what it is waiting for.
bool subject_is_just_met(const struct subject *subject);
// It is at rest in a runtime's or a server's own work, and so says nothing about the program's.
bool subject_is_housekeeping(const struct subject *subject);
// Neither that, nor a waiting task that has no age, for which its threads have to speak.
bool subject_shows_progress(const struct subject *subject);

// Between the depths in facts and indexes into a stack. An inlined frame has its host's depth.
size_t stack_index_at_depth(const struct stack *stack, size_t depth);
size_t stack_depth_of(const struct stack *stack, size_t index);
