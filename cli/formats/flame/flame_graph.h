// What a flame graph is drawn from: the stacks of a profile, and of its baseline, merged by name.
#pragma once
#include "cli/query/comparison.h"
#include "cli/render/page.h"
#include <stdio.h>

struct graph_stack {
	size_t position; // Once they are sorted.
	double weight_us[SIDE_COUNT][ACTIVITY_COUNT];
	size_t depth;
	uint32_t functions[]; // Outermost first.
};

struct graph {
	const struct profile *profiles[SIDE_COUNT]; // BEFORE is NULL if there is no baseline.
	VEC(const struct function *) functions; // One for each name in a module, sorted.
	// Sorted by their functions, so those with the same callers are neighbours.
	VEC(struct graph_stack *) stacks;
	struct graph_stack **by_index[SIDE_COUNT]; // For each stack that the side's samples have.
	// A line for each side's window and sums, and in STYLE_YELLOW the warnings. Each is one
	// piece.
	struct page *caption;
};

// The profiles must outlive it.
struct graph *graph_new(const struct profile *before, const struct profile *after,
			const char *const source_names[SIDE_COUNT]);
void graph_free(struct graph *graph); // Accepts NULL.
DEFINE_AUTO(struct graph *, graph_free)

// These write a whole document.
void graph_write_html(const struct graph *graph, FILE *file);
void graph_write_svg(const struct graph *graph, FILE *file);
