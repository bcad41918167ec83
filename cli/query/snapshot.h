// What each thread was doing at one moment.
#pragma once
#include "cli/query/locals.h"
#include "cli/query/source.h"
#include "cli/query/stored_tasks.h"

struct snapshot_thread {
	const struct thread *thread;
	const struct stack *stack;
	const struct state *state;
	struct wait wait;
	int64_t at_us; // Earlier than the snapshot's if its process is no longer recorded.
	int64_t asleep_us; // How long it has been seen in this one sleep, or 0.
};

struct snapshot {
	struct catalog *catalog;
	VEC(struct snapshot_thread) threads; // By process and thread id.
	struct stored_tasks tasks; // Only of the present. The idle and the few come last.
	struct coverage coverage;
	struct locals *locals; // NULL, unless the caller gives it some to own.
	int64_t at_us;
	bool exited; // Every process is gone, and these are their last stacks.
	bool typical; // Threads that moved show their commonest stack around that moment.
};

// The last moment of the query's window at which a target was observed. For the present that is
// each thread's newest capture. The past has only sums, so there it is typical. Ignores the mode.
MUST_USE struct error *snapshot_load(struct source *source, const struct query *query,
				     struct snapshot **out);
void snapshot_free(struct snapshot *snapshot); // Accepts NULL.
DEFINE_AUTO(struct snapshot *, snapshot_free)

static inline struct stack_locals snapshot_thread_locals(const struct snapshot *snapshot,
							 const struct snapshot_thread *seen)
{
	return (struct stack_locals){ snapshot->locals, seen->stack, seen->thread->process->pid,
				      seen->thread->tid };
}

// They are those of the group's oldest.
static inline struct stack_locals snapshot_task_locals(const struct snapshot *snapshot,
						       const struct stored_task *task)
{
	return (struct stack_locals){ snapshot->locals, task->group.stack,
				      task->thread->process->pid, .task = task->group.id };
}
