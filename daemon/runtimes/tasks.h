// Stacks that have no thread of their own: goroutines, coroutines, virtual threads, fibers.
//
// A provider's `tasks` describes them one at a time to a sink, which copies what it wants. So the
// provider needs no list, and may reuse its buffers for each. It need not group them, age them or
// remember them. The process runs on meanwhile: leave out a task that changed as it was read.
#pragma once
#include "common/task_group.h"
#include "common/task_wait.h"
#include "daemon/runtimes/host.h"
#include "daemon/unwind/trace.h"

enum {
	TASKS_MOST = 250000, // Of one process. The rest are left out, with a notice.
	TASK_DEEPEST = 512, // Outer frames beyond this are cut.
};

// All is borrowed for the call of tasks_add(). What is not known is 0 or NULL.
struct runtime_task {
	// Not 0, and the same for as long as the task lives. An address serves if nothing moves it.
	uint64_t id;
	const char *name; // Only one that the program chose: not "Task-7".

	// Innermost first. They need only places, and for their variables a PC and SP or
	// `interpreted`. A running task needs none: it is given its carrier's.
	const struct frames *frames;
	bool cut; // The outermost are missing.
	struct place creator; // The call that started it.

	enum task_wait wait;
	const char *reason; // The runtime's word for it, such as "chan receive". No program data.
	bool timed; // The wait has a timeout.
	// Differs between two readings if the task ran between them: a count of its switches, or a
	// hash of what it awaits and of its innermost variables. pmpd adds the frames. Without it,
	// a task that keeps coming back to one line would seem stuck there, so with 0 it has no
	// age.
	uint64_t progress;
	int64_t age_us; // It has been in this wait for at least so long, by the runtime's records.
	pid_t carrier; // The thread that it is on. Thread ids are in the process's own namespace.
	// The bounds of its stack, if that is native. They show whether a capture of the carrier is
	// of it.
	uint64_t stack_start, stack_end;

	// What it waits for. `object` is as `name` in struct runtime_lock.
	const char *object;
	bool has_fd; // For TASK_READ and TASK_WRITE.
	int fd;
	// The holder of the lock, or the tasks that must all finish. Not those of which any would
	// do.
	uint64_t awaited[TASK_MOST_AWAITED];
	pid_t awaited_thread;
};

struct task_sink;

// Each call refills the budget of host->remote and clears its failure, but keeps its pages. False
// once the reading has had its share of tasks or of time: return then.
bool tasks_add(struct task_sink *sink, const struct runtime_task *task);
// The same for one that is left out, or put off until later.
bool tasks_skip(struct task_sink *sink);

enum task_news {
	TASK_CHANGED, // It is new, or has run. Give it to tasks_add().
	TASK_OLDEST, // The same, but it has not run and speaks for its group: details are worth a
		     // cost.
	TASK_KEPT, // It has been counted, as it was.
};

// A short cut for a provider whose `progress` is cheaper than its frames, and changes with them.
enum task_news tasks_keep(struct task_sink *sink, uint64_t id, uint64_t progress);
// The place of an interpreted call, in the provider's `module`. It borrows the label.
struct place tasks_place(struct task_sink *sink, struct label *label);
// Unwinds a suspended native stack, from saved registers (at least SP, and a PC that is a return
// address) up to `stack_end`, which may be 0 if unknown. Every provider's `step` and `expand` take
// part, with a zeroed host->thread. Sets `frames`, which last until the next call, and `cut`.
void tasks_unwind(struct task_sink *sink, const struct registers *registers, uint64_t stack_end,
		  struct runtime_task *task);
