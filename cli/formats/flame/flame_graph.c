#include "cli/formats/flame/flame_graph.h"
#include "cli/views/summary.h"
#include <string.h>

static int by_name(const void *left, const void *right)
{
	const struct function *a = *(void *const *)left, *b = *(void *const *)right;
	int order = strcmp(a->name, b->name);
	return order ? order : strcmp(a->module ? a->module : "", b->module ? b->module : "");
}

// Only those in its samples: the catalog also has what the filters left out.
static void add_functions(struct graph *graph, const struct profile *profile)
{
	AUTO(free) bool *seen = xcalloc(catalog_function_count(profile->catalog), sizeof *seen);
	FOR_EACH(sample, &profile->samples) {
		for (size_t i = 0; i < sample->stack->depth; i++) {
			const struct function *function = sample->stack->frames[i]->function;
			if (!seen[function->index])
				PUSH(&graph->functions, function);
			seen[function->index] = true;
		}
	}
}

static void add_stacks(struct graph *graph, struct map *known, enum side side)
{
	// The position in the graph of each function of the catalog that is there.
	const struct profile *profile = graph->profiles[side];
	const struct function **all = graph->functions.items;
	size_t count = catalog_function_count(profile->catalog);
	AUTO(free) uint32_t *positions = xcalloc(count, sizeof *positions);
	for (size_t i = 0; all && i < count; i++) {
		const struct function *key = catalog_function_at(profile->catalog, i);
		const struct function **found =
			bsearch(&key, all, graph->functions.count, sizeof(void *), by_name);
		positions[i] = found ? found - all : 0;
	}

	graph->by_index[side] = xcalloc(catalog_stack_count(profile->catalog) + 1, sizeof(void *));
	FOR_EACH(sample, &profile->samples) {
		const struct stack *stack = sample->stack;
		struct graph_stack **slot = &graph->by_index[side][stack->index];
		if (!*slot) {
			size_t size = stack->depth * sizeof *positions;
			AUTO(free) struct graph_stack *new = xcalloc(1, sizeof *new + size);
			new->depth = stack->depth;
			for (size_t i = 0; i < stack->depth; i++)
				new->functions[stack->depth - 1 - i] =
					positions[stack->frames[i]->function->index];
			struct graph_stack **same =
				map_get(known, new->functions, size, sizeof(void *));
			if (!*same)
				PUSH(&graph->stacks, *same = TAKE(new));
			*slot = *same;
		}
		(*slot)->weight_us[side][sample->wait.activity] += sample->weight_us;
	}
}

static int by_functions(const void *left, const void *right)
{
	const struct graph_stack *a = *(void *const *)left, *b = *(void *const *)right;
	for (size_t i = 0; i < MIN(a->depth, b->depth); i++)
		if (a->functions[i] != b->functions[i])
			return a->functions[i] < b->functions[i] ? -1 : 1;
	return (a->depth > b->depth) - (a->depth < b->depth);
}

static void add_to_caption(struct page *caption, const char *prefix, const struct page *lines,
			   size_t most)
{
	for (size_t i = 0; i < MIN(lines->lines.count, most); i++) {
		const struct piece *piece = lines->lines.items[i].pieces.items;
		page_add_wrapped(caption, piece->style, "%s%s", prefix, piece->text);
	}
}

struct graph *graph_new(const struct profile *before, const struct profile *after,
			const char *const source_names[SIDE_COUNT])
{
	struct graph *graph = NEW(struct graph);
	AUTO(map_clear) struct map known = { 0 };
	graph->profiles[BEFORE] = before;
	graph->profiles[AFTER] = after;
	int first = before ? BEFORE : AFTER;

	// Of a summary, the window and the sums. The legend says what its next line does.
	graph->caption = page_new(0);
	for (int side = AFTER; side >= first; side--) {
		AUTO(page_free) struct page *summary = page_new(0);
		summary_draw(summary, source_names[side], graph->profiles[side]);
		add_to_caption(graph->caption, side == BEFORE ? "Baseline: " : "", summary, 2);
	}
	AUTO(page_free) struct page *notes = page_new(0);
	summary_draw_notes(notes, after);
	add_to_caption(graph->caption, "", notes, SIZE_MAX);

	for (int side = first; side < SIDE_COUNT; side++)
		add_functions(graph, graph->profiles[side]);
	SORT(&graph->functions, by_name);
	size_t kept = 0;
	FOR_EACH(function, &graph->functions)
		if (!kept || by_name(&graph->functions.items[kept - 1], function))
			graph->functions.items[kept++] = *function;
	graph->functions.count = kept;

	for (int side = first; side < SIDE_COUNT; side++)
		add_stacks(graph, &known, side);
	SORT(&graph->stacks, by_functions);
	for (size_t i = 0; i < graph->stacks.count; i++)
		graph->stacks.items[i]->position = i;
	return graph;
}

void graph_free(struct graph *graph)
{
	if (!graph)
		return;
	FOR_EACH(stack, &graph->stacks)
		free(*stack);
	free(graph->stacks.items);
	free(graph->functions.items);
	free(graph->by_index[BEFORE]);
	free(graph->by_index[AFTER]);
	page_free(graph->caption);
	free(graph);
}
