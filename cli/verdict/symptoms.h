// What the table of verdicts tests: a thread's facts, weighed against its threshold and the rules.
#pragma once
#include "cli/query/subject.h"

// "Long" is for the whole threshold.
enum symptom_kind {
	ALWAYS, // Dated from when it began to run or to wait.
	INSTANT, // Only one instant of it is known.
	RUNNING,
	IDLE, // The rules say that it is waiting for work.
	QUIET, // It has moved no data lately.
	HAS_HOME, // It is inside a main loop.
	LONG_WAIT, // In one wait, of any kind.
	LONG_STOP,
	OVERDUE_WAIT, // In one long wait that should be short, or that is inside a request.
	LOCKED_OUT, // In one long call that takes a lock, though not in one wait.
	REPEATING, // In one long call, with no sleep and no I/O, and its state recurs.
	FAILING, // A system call has long been failing in every round of a loop.
	SLEEPING_RETRY, // And the loop, which pauses between rounds, is no periodic job.
	BUSY_RETRY, // And the loop never sleeps, nor gets anything else done.
	LONG_REQUEST, // In one long call that is meant to return.
	LONG_COMPUTATION, // In one long call, with no sleep, no I/O and no main loop.
	CALLS_UNSEEN, // That call is an interpreter's, and may be many that look alike.
	NO_STACK, // It has long run with no sleep and no I/O, and nobody can tell where.
	UNANSWERED, // It has long been owed a reply, a connection, or room in what it polls.
	DRAINING, // What it is writing to is being read.
	GROWING, // It stands for tasks, of which more and more have long been piling up in one
		 // wait.
	DECLARED, // Its runtime has said, in a dump, that every thread is asleep for good.
	USUAL, // Its long wait or call is no longer than such ones have always been.
	// These are found in the graph of waits.
	ON_CYCLE,
	FREE_HOLDER, // The process that it waits for has a thread that could still let go.
	BEHIND_CYCLE, // It wants a lock that a confirmed cycle holds.
	ATTENDED, // It polls in a terminal, or it or its pipeline ends in a stopped job or a pager.
	HUNG_PIPELINE, // It is part of a pipeline that is hung.
	STRANDED, // It has long waited for other threads, of which none is left to wake it.
	SELF_LOCKED, // It has long waited for a lock with no known owner, which only it can hold.
	SYMPTOM_COUNT,
};

struct symptom {
	bool holds;
	bool observed; // Otherwise it is suspected.
	int64_t since_us;
};

struct symptoms {
	struct symptom of[SYMPTOM_COUNT];
	int64_t threshold_us; // That they were weighed against.
	const struct call_fact *call; // The long call, or NULL.
	const struct home_fact *home; // The one that it left for that call or wait, or NULL.
	const struct stack *pause; // Where a retry sleeps,
	size_t pausing; // and the index there of its loop.
};

// Finds those that need no other thread. A rule's threshold replaces the one given.
struct symptoms symptoms_find(const struct subject *subject, int64_t threshold_us);
