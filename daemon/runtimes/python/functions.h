// What has been read about a process's code objects, by address.
#pragma once
#include "common/map.h"
#include "daemon/runtimes/python/objects.h"
#include "daemon/unwind/stack.h"

struct python_function {
	uint64_t address;
	uint64_t signature; // Differs if other code takes over the address.
	int64_t checked_us;
	char *name, *file;
	int first_line;
	int64_t size; // Of its bytecode, or at least as much.
	size_t argument_count, local_count; // The arguments are the first of the locals.
	bool is_shim; // The interpreter's own, which tracebacks leave out.
	uint8_t *lines;
	size_t lines_size;
	size_t slot_count, stack_size;
	uint8_t *handlers; // Its table of exception handlers, or NULL.
	size_t handlers_size;
	VEC(struct label *) labels; // One for each line that has been seen.
};

// NULL if there is no code object at `address`. What is in `table` is trusted if it was checked at
// `since_us` or later. The result is valid until the next call.
struct python_function *functions_find(struct map *table, struct heap *heap, uint64_t address,
				       int64_t since_us, int64_t now_us);
// For the instruction at byte `offset`. It belongs to the function.
struct label *functions_label(struct python_function *function, int minor, int64_t offset);
void functions_clear(struct map *table);
