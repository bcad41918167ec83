// What the threads of a process add to its tasks: the stacks of those that are running.
#pragma once
#include "daemon/runtimes/task_list.h"

// A thread's newest capture. It borrows what it points to.
struct carrier {
	pid_t tid;
	const struct stack *stack;
	uint64_t outermost_sp;
	bool is_asleep;
	uint64_t registers_hash; // Or 0.
	int64_t io_bytes;
	const struct frames *frames; // Or NULL.
};

bool carriers_are_needed(const struct task_list *list);
// Call it after each reading. `carriers` is keyed by ids in the process's own namespace.
void carriers_apply(struct task_list *list, struct target *target, const struct map *carriers);
