// The stubs through which a module calls into others. They have no symbols of their own.
#pragma once
#include "common/alloc.h"
#include <gelf.h>

struct plt_stub {
	uint64_t start, end;
	const char *name; // Of the function it leads to, owned by the Elf; or NULL.
	uint64_t resolver; // If it has no name: the address of the IFUNC that chooses the function.
};

struct plt_stubs {
	struct plt_stub *items;
	size_t count, capacity;
};

// Accepts NULL. The caller frees `items`.
struct plt_stubs plt_read(Elf *elf);
