// Searches all the code of a process for the calls that name one function.
#pragma once
#include "daemon/unwind/budget.h"
#include "daemon/unwind/space.h"

// All zero is empty; release it with free(addresses.items).
struct addresses {
	uint64_t *items;
	size_t count, capacity;
};

// Adds every call instruction that leads to the function at `pc`, directly or through stubs and
// tail calls, and perhaps some that do not. False if some may have been missed.
//
// A module is read only if it has that function or its GOT leads there, and then only once.
bool callers_find(const struct space *space, uint64_t pc, struct budget *budget,
		  struct addresses *out);
