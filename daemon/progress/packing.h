// Keeps arrays of structs in a fifth of their size, if their words are mostly zero or close to
// those of the item before. The bytes never leave pmpd's memory.
#pragma once
#include "common/alloc.h"

// All zero is empty.
struct packing {
	uint8_t *bytes;
	size_t size;
};

// `size` is a multiple of 8.
void packing_add(struct packing *packing, const void *items, size_t count, size_t size);
uint8_t *packing_finish(struct packing *packing); // The caller frees it.
// Returns a new copy of the next array, or NULL if it is empty, and moves the cursor past it.
void *packing_take(const uint8_t **cursor, size_t count, size_t size);
