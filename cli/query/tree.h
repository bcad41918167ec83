// A profile as a tree of calls, or of callers.
//
// Calls that repeat one after another are folded, so "a b a b a c" is "a b a c". Every edge is
// still a call that was seen, and a node's children never add up to more than it.
#pragma once
#include "cli/query/profile.h"

enum direction {
	TOWARD_CALLEES,
	TOWARD_CALLERS,
};

struct node {
	const struct function *function; // NULL in the root.
	double total_us; // Of the stacks that pass through it.
	double self_us; // Of those that end in it, which toward callers only the first level has.
	bool recursive; // Repeats were folded into it.
	VEC(struct node *) children; // Heaviest first.
};

struct tree {
	const struct profile *profile;
	struct node root;
	double least_us; // A lighter node has no children.
	size_t cut_level; // If not 0, it has only this many levels, and there would be more.
	VEC(struct node *) nodes;
};

// It starts from the functions in `chosen` (see search.h), or from the ends of stacks if NULL.
// Branches below `least_percent` of it are not followed. It is cut sooner if it grows very large.
struct tree *tree_new(const struct profile *profile, const bool *chosen, enum direction direction,
		      double least_percent, size_t most_levels);
void tree_free(struct tree *tree); // Accepts NULL.
DEFINE_AUTO(struct tree *, tree_free)
