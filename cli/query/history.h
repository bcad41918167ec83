// How long a program's calls and waits have taken, in all that a database remembers of it.
//
// A function is known by its name and the last part of its file, which outlast a release. A wait is
// known by the few functions that lead to it, since one helper may serve both a long poll and a
// quick question.
#pragma once
#include "cli/query/catalog.h"
#include "cli/query/source.h"
#include "common/map.h"

// Shortest first. They count only what a sample saw, which favours the long ones.
struct histogram {
	struct bar {
		int64_t under_us, count, total_us;
	} * items;
	size_t count, capacity;
};

// All zero is empty.
struct history {
	struct map histograms;
};

// Adds what a database file has on the processes with that name.
MUST_USE struct error *history_load(struct history *history, const struct source *local,
				    const struct rules *rules, const char *program);
// NULL if none was seen to finish. The arguments may be from any catalog.
const struct histogram *history_of_calls(const struct history *history, const char *program,
					 const struct function *function);
const struct histogram *history_of_waits(const struct history *history, const char *program,
					 const struct stack *stack);
void history_clear(struct history *history);
