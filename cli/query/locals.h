// The values of variables, as `pmpd --locals` prints them. They may be secrets, and so they come
// from no database and go into none.
#pragma once
#include "cli/query/catalog.h"
#include <json.h>

// Reads the descriptor from its start. It passes over any line that it does not understand.
struct locals *locals_read(int fd);
void locals_free(struct locals *locals); // Accepts NULL.
DEFINE_AUTO(struct locals *, locals_free)

// Those of the frame at `index` of a thread's stack, as `--json` has them; or NULL, as it is if
// `locals` is. The array is borrowed.
json_object *locals_find(const struct locals *locals, pid_t tid, const struct stack *stack,
			 size_t index);
