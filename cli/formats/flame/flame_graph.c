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

static void sort_functions(struct graph *graph)
{
	const struct function **all = graph->functions.items;
	size_t kept = 0;
	if (!all)
		return;
	qsort(all, graph->functions.count, sizeof(void *), by_name);
	for (size_t i = 0; i < graph->functions.count; i++)
		if (!kept || by_name(&all[kept - 1], &all[i]))
			all[kept++] = all[i];
	graph->functions.count = kept;
}

// The position in the graph of each function of the catalog that is there.
static uint32_t *locate_functions(const struct graph *graph, const struct catalog *catalog)
{
	const struct function **all = graph->functions.items;
	uint32_t *positions = xcalloc(catalog_function_count(catalog), sizeof *positions);
	for (size_t i = 0; all && i < catalog_function_count(catalog); i++) {
		const struct function *key = catalog_function_at(catalog, i);
		const struct function **found =
			bsearch(&key, all, graph->functions.count, sizeof(void *), by_name);
		positions[i] = found ? found - all : 0;
	}
	return positions;
}

static struct graph_stack *intern_stack(struct graph *graph, struct map *known,
					const struct stack *stack, const uint32_t *positions)
{
	size_t size = stack->depth * sizeof *positions;
	AUTO(free) struct graph_stack *merged = xcalloc(1, sizeof *merged + size);
	merged->depth = stack->depth;
	for (size_t i = 0; i < stack->depth; i++)
		merged->functions[stack->depth - 1 - i] =
			positions[stack->frames[i]->function->index];
	struct graph_stack **slot = map_get(known, merged->functions, size, sizeof(void *));
	if (!*slot)
		PUSH(&graph->stacks, *slot = TAKE(merged));
	return *slot;
}

static void add_stacks(struct graph *graph, struct map *known, enum side side)
{
	const struct profile *profile = graph->profiles[side];
	AUTO(free) uint32_t *positions = locate_functions(graph, profile->catalog);
	graph->by_index[side] = xcalloc(catalog_stack_count(profile->catalog) + 1, sizeof(void *));
	FOR_EACH(sample, &profile->samples) {
		struct graph_stack **stack = &graph->by_index[side][sample->stack->index];
		*stack = *stack ? *stack : intern_stack(graph, known, sample->stack, positions);
		(*stack)->weight_us[side][sample->wait.activity] += sample->weight_us;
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

// Adds up to `most` of the lines, each as one piece, and frees them.
static void add_to_caption(struct page *caption, const char *prefix, struct page *lines,
			   size_t most)
{
	FOR_EACH(line, &lines->lines) {
		if (!line->pieces.count || line >= lines->lines.items + most)
			continue;
		AUTO(free) char *text = xstrdup(prefix);
		FOR_EACH(piece, &line->pieces) {
			AUTO(free) char *before = text;
			text = xasprintf("%s%s", before, piece->text);
		}
		page_add_wrapped(caption, line->pieces.items->style, "%s", text);
	}
	page_free(lines);
}

static struct page *new_caption(const struct profile *const *profiles, const char *const *names)
{
	enum {
		WINDOW_AND_SUMS = 2 // The legend says what the next line of a summary does.
	};
	struct page *caption = page_new(0), *notes = page_new(0);
	for (int side = AFTER; side >= BEFORE && profiles[side]; side--) {
		struct page *lines = page_new(0);
		summary_draw(lines, names[side], profiles[side]);
		add_to_caption(caption, side == BEFORE ? "Baseline: " : "", lines, WINDOW_AND_SUMS);
	}
	summary_draw_notes(notes, profiles[AFTER]);
	add_to_caption(caption, "", notes, notes->lines.count);
	return caption;
}

struct graph *graph_new(const struct profile *before, const struct profile *after,
			const char *const source_names[SIDE_COUNT])
{
	struct graph *graph = NEW(struct graph);
	AUTO(map_clear) struct map known = { 0 };
	graph->profiles[BEFORE] = before;
	graph->profiles[AFTER] = after;
	graph->caption = new_caption(graph->profiles, source_names);
	for (enum side side = before ? BEFORE : AFTER; side < SIDE_COUNT; side++)
		add_functions(graph, graph->profiles[side]);
	sort_functions(graph);
	for (enum side side = before ? BEFORE : AFTER; side < SIDE_COUNT; side++)
		add_stacks(graph, &known, side);
	if (graph->stacks.count)
		qsort(graph->stacks.items, graph->stacks.count, sizeof(void *), by_functions);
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
