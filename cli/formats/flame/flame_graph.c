#include "cli/formats/flame/flame_graph.h"
#include "cli/query/local.h"
#include "cli/query/namesakes.h"
#include "cli/query/timeline.h"
#include "cli/views/summary.h"
#include <string.h>

enum {
	TIMELINE_BARS = 150
};

// Bars that are shorter than the stored sums would show nothing more, and multiply the data. A sum
// that is a little long, because pmpd was late, does not count.
int64_t graph_interval_us(const struct source *source, struct window window)
{
	int64_t longest_us = MIN(MAX(local_longest_bucket_us(source, window), 0), DAY_US);
	static const int64_t fine_us[] = { SECOND_US, 2 * SECOND_US, 5 * SECOND_US };
	for (size_t i = 0; longest_us && i < ARRAY_SIZE(fine_us); i++)
		if (2 * longest_us <= 3 * fine_us[i] &&
		    window_length_us(window) <= TIMELINE_BARS * fine_us[i])
			return fine_us[i];
	return timeline_choose_interval_us(
		MAX(window_length_us(window), longest_us * TIMELINE_BARS), TIMELINE_BARS);
}

static int by_name(const void *left, const void *right)
{
	const struct function *a = *(void *const *)left, *b = *(void *const *)right;
	int order = strcmp(a->label, b->label);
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

// The baseline's lines are not shown, and may be those of other source.
static struct graph_place *find_place(struct graph *graph, const struct frame *frame,
				      uint32_t function, enum side side)
{
	bool has_line = side == AFTER && frame->line > 0;
	uint64_t key[] = { function, has_line ? (uintptr_t)frame->file : 0,
			   has_line ? frame->line : 0 };
	size_t count = graph->places.count;
	struct graph_place *place = MAP_GET(&graph->places, key, struct graph_place);
	if (graph->places.count > count)
		*place = (struct graph_place){ count, function, has_line ? frame : NULL };
	return place;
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
			size_t size = stack->depth * sizeof(void *);
			AUTO(free) struct graph_stack *new = xcalloc(1, sizeof *new + size);
			new->depth = stack->depth;
			for (size_t i = 0; i < stack->depth; i++) {
				const struct frame *frame = stack->frames[i];
				new->places[stack->depth - 1 - i] = find_place(
					graph, frame, positions[frame->function->index], side);
			}
			struct graph_stack **same =
				map_get(known, new->places, size, sizeof(void *));
			if (!*same)
				PUSH(&graph->stacks, *same = TAKE(new));
			*slot = *same;
		}
		(*slot)->weight_us[side][sample->wait.activity] += sample->weight_us;
		for (size_t i = 0; side == AFTER && i < stack->depth; i++)
			(*slot)->places[i]->weight_us += sample->weight_us;
	}
}

static int by_functions(const void *left, const void *right)
{
	const struct graph_stack *a = *(void *const *)left, *b = *(void *const *)right;
	for (size_t i = 0; i < MIN(a->depth, b->depth); i++)
		if (a->places[i]->function != b->places[i]->function)
			return a->places[i]->function < b->places[i]->function ? -1 : 1;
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

// A file is read on other days and in other places than it was made.
static void add_zone(struct page *caption, const struct profile *profile)
{
	int64_t end_us = profile->query.window.until_us;
	struct tm date;
	char text[80];
	if (localtime_r(&(time_t){ end_us / SECOND_US }, &date) &&
	    strftime(text, sizeof text, "%Z (UTC%z), and end on %F", &date))
		page_add_wrapped(caption, STYLE_DIM, "Times are in %s.", text);
}

struct graph *graph_new(const struct profile *before, const struct profile *after,
			const char *const source_names[SIDE_COUNT])
{
	struct graph *graph = NEW(struct graph);
	AUTO(map_clear) struct map known = { 0 };
	graph->profiles[BEFORE] = before;
	graph->profiles[AFTER] = after;
	int first = before ? BEFORE : AFTER;
	graph->compares_totals = before && before->is_whole && after->is_whole;
	if (before)
		namesakes_label(after->catalog, before->catalog);

	// Of a summary, the window and the sums. The legend says what its next line does.
	graph->caption = page_new(0);
	for (int side = AFTER; side >= first; side--) {
		AUTO(page_free) struct page *summary = page_new(0);
		summary_draw(summary, source_names[side], graph->profiles[side]);
		add_to_caption(graph->caption, side == BEFORE ? "Baseline: " : "", summary, 2);
	}
	add_zone(graph->caption, after);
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
	map_clear(&graph->places);
	free(graph->functions.items);
	free(graph->by_index[BEFORE]);
	free(graph->by_index[AFTER]);
	page_free(graph->caption);
	free(graph);
}
