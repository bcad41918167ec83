// Intervals of addresses, each with a value, sorted once and then searched. They may overlap.
#pragma once
#include "common/alloc.h"

struct interval {
	uint64_t start, end;
	uint64_t value;
	uint64_t reach; // The greatest end of this interval and those before it.
};

// All zero is empty; release it with free(intervals.items).
struct intervals {
	struct interval *items;
	size_t count, capacity;
};

// Ignores an empty interval.
void intervals_add(struct intervals *intervals, uint64_t start, uint64_t end, uint64_t value);
void intervals_sort(struct intervals *intervals);
// Of the intervals that hold `address`, the one that starts last, and then has the least value.
const struct interval *intervals_find(const struct intervals *intervals, uint64_t address);
// The next best after `found`, or NULL.
const struct interval *intervals_find_next(const struct intervals *intervals,
					   const struct interval *found, uint64_t address);
// The last interval to start at or before `address`, even if it ends before it; or NULL.
const struct interval *intervals_preceding(const struct intervals *intervals, uint64_t address);
