#include "cli/query/tree.h"

enum {
	LONGEST_CYCLE = 16,
	MOST_NODES = 100000, // No level is begun beyond this.
};

struct step {
	uint32_t function : 30; // Its index in the catalog.
	uint32_t recursive : 1, is_unknown : 1;
};

// The way that one stack takes through the tree.
struct path {
	struct step *items;
	size_t count, capacity;
	double weight_us;
	bool has_innermost;
	struct node *reached;
};

static bool ends_in_repeat(const struct path *path, size_t length)
{
	const struct step *last = &path->items[path->count - 1];
	bool is_known = false; // Frames that are all unknown only look alike.
	for (ptrdiff_t back = 0; back < (ptrdiff_t)length; back++) {
		if (last[-back].function != last[-back - (ptrdiff_t)length].function)
			return false;
		is_known |= !last[-back].is_unknown;
	}
	return is_known;
}

static void trace(struct path *path, const struct stack *stack, const bool *chosen,
		  enum direction direction)
{
	for (size_t i = 0; i < stack->depth; i++) {
		size_t index = direction == TOWARD_CALLERS ? i : stack->depth - 1 - i;
		const struct function *function = stack->frames[index]->function;
		if (!path->count && chosen && !chosen[function->index])
			continue;
		path->has_innermost |= !index;
		PUSH(path,
		     (struct step){ function->index, .is_unknown = function_is_unknown(function) });
		for (size_t length = 1; length <= LONGEST_CYCLE && 2 * length <= path->count;
		     length++)
			if (ends_in_repeat(path, length)) {
				path->count -= length;
				path->items[path->count - length].recursive = true;
				break;
			}
	}
}

static struct node *find_child(struct tree *tree, struct map *edges, struct node *parent,
			       const struct function *function)
{
	if (parent->children.count && parent->children.items[0]->function == function)
		return parent->children.items[0];
	const void *key[] = { parent, function };
	struct node **known = MAP_FIND(edges, key);
	if (known)
		return *known;
	struct node *node = NEW(struct node);
	node->function = function;
	if (parent->children.count)
		*MAP_ADD(edges, key, struct node *) = node;
	PUSH(&parent->children, node);
	PUSH(&tree->nodes, node);
	return node;
}

static int by_weight(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;
	return (a->total_us < b->total_us) - (a->total_us > b->total_us);
}

// It grows a level at a time, so that a branch's weight is known before anything is added to it.
struct tree *tree_new(const struct profile *profile, const bool *chosen, enum direction direction,
		      double least_percent, size_t most_levels)
{
	struct tree *tree = NEW(struct tree);
	tree->profile = profile;
	AUTO(map_clear) struct map edges = { 0 }, paths = { 0 };
	FOR_EACH(sample, &profile->samples) {
		struct path *path = MAP_GET(&paths, sample->stack->index, struct path);
		if (!path->reached)
			trace(path, sample->stack, chosen, direction);
		path->reached = &tree->root;
		path->weight_us += sample->weight_us;
		tree->root.total_us += path->count ? sample->weight_us : 0;
	}
	tree->least_us = tree->root.total_us * least_percent / 100;
	for (size_t level = 0; paths.count; level++) {
		bool is_full = level == most_levels || tree->nodes.count > MOST_NODES;
		MAP_EACH(struct path, path, &paths) {
			bool goes_on =
				level < path->count && path->reached->total_us >= tree->least_us;
			if (goes_on && is_full)
				tree->cut_level = level;
			if (!goes_on || is_full) {
				free(path->items);
				map_remove(&paths, path);
				continue;
			}
			struct step step = path->items[level];
			struct node *node = path->reached =
				find_child(tree, &edges, path->reached,
					   catalog_function_at(profile->catalog, step.function));
			node->total_us += path->weight_us;
			node->recursive |= step.recursive;
			if (path->has_innermost &&
			    level == (direction == TOWARD_CALLERS ? 0 : path->count - 1))
				node->self_us += path->weight_us;
		}
	}
	SORT(&tree->root.children, by_weight);
	FOR_EACH(node, &tree->nodes)
		SORT(&(*node)->children, by_weight);
	return tree;
}

void tree_free(struct tree *tree)
{
	if (!tree)
		return;
	FOR_EACH(node, &tree->nodes) {
		free((*node)->children.items);
		free(*node);
	}
	free(tree->nodes.items);
	free(tree->root.children.items);
	free(tree);
}
