// Labels that took many reads to make. Code can be freed and its place reused, so a label is found
// by a hash of all the pointers that led to it, and is not kept for long.
#pragma once
#include "common/map.h"
#include "daemon/unwind/stack.h"

// All zero is empty.
struct labels {
	struct map by_key;
	int64_t cleared_us;
};

// A new reference, or NULL.
struct label *labels_find(struct labels *labels, uint64_t key, int64_t now_us);
// Keeps a reference of its own, and returns `label`.
struct label *labels_add(struct labels *labels, uint64_t key, struct label *label);
void labels_clear(struct labels *labels);
