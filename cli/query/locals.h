// The values of variables, as `pmpd --locals` prints them. They may be secrets, and so they come
// from no database and go into none.
#pragma once
#include "cli/query/catalog.h"
#include <json.h>

// Reads the descriptor from its start. It passes over any line that it does not understand.
struct locals *locals_read(int fd);
void locals_free(struct locals *locals); // Accepts NULL.
DEFINE_AUTO(struct locals *, locals_free)

// The stack of a thread, or else of a task.
struct stack_locals {
	const struct locals *locals; // Or NULL.
	const struct stack *stack;
	pid_t pid, tid;
	uint64_t task;
};

// The variables of the frame at `index`, as `--json` has them; or NULL. The array is borrowed.
json_object *locals_find(struct stack_locals of, size_t index);
