// What a flame graph is drawn from: the stacks of a profile, and of its baseline, merged.
#pragma once
#include "cli/query/comparison.h"
#include "cli/render/page.h"
#include "common/flags.h"
#include <stdio.h>

// A line of a function.
struct graph_place {
	uint32_t index, function; // The function is a position in the graph's.
	const struct frame *frame; // One that is there, or NULL if the line is unknown.
	double weight_us; // Not in the baseline. A recursion counts more than once.
};

struct graph_stack {
	size_t position; // Once they are sorted.
	double weight_us[SIDE_COUNT][ACTIVITY_COUNT];
	size_t depth;
	struct graph_place *places[]; // Outermost first.
};

struct graph {
	const struct profile *profiles[SIDE_COUNT]; // BEFORE is NULL if there is no baseline.
	VEC(const struct function *) functions; // One for each label in a module, sorted.
	struct map places; // In the order of their indexes.
	// Sorted by their functions, so those with the same callers are neighbours.
	VEC(struct graph_stack *) stacks;
	struct graph_stack **by_index[SIDE_COUNT]; // For each stack that the side's samples have.
	// Both sides are runs from start to end, so their total times can be compared. Otherwise
	// only their times per second of recording can.
	bool compares_totals;
	// A line for each side's window and sums, and in STYLE_YELLOW the warnings. Each is one
	// piece.
	struct page *caption;
	// For the caller to set: where a page looks for source as well (see listing.h), or not to.
	struct texts source_folders;
	bool omits_source;
};

// The query's interval for a page about that window: as fine as what is stored, within reason.
int64_t graph_interval_us(const struct source *source, struct window window);
// The profiles must outlive it.
struct graph *graph_new(const struct profile *before, const struct profile *after,
			const char *const source_names[SIDE_COUNT]);
void graph_free(struct graph *graph); // Accepts NULL.
DEFINE_AUTO(struct graph *, graph_free)

// These write a whole document. The page also works in an iframe's srcdoc.
void graph_write_html(const struct graph *graph, FILE *file);
void graph_write_svg(const struct graph *graph, FILE *file);
