// A still picture with no script, so that it shows in a ticket or a wiki. Callers are below.
#include "cli/formats/flame/flame_graph.h"
#include "cli/formats/quote.h"
#include "cli/render/terminal.h"
#include "common/hash.h"
#include "common/text.h"
#include "common/times.h"
#include <math.h>

enum {
	WIDTH = 1200,
	MARGIN = 10,
	ROW = 17,
	COLUMN_TENTHS = 67, // The width of a character of the 11 px font.
	MOST_BOXES = 50000, // About 6 MB. No row is begun beyond this.
};

struct colour {
	int hue, saturation, lightness;
};

// As in colours.js.
static const struct colour activity_colours[ACTIVITY_COUNT] = {
	[ACTIVITY_RUNNING] = { 36, 92, 68 },    [ACTIVITY_LOCK] = { 350, 82, 74 },
	[ACTIVITY_DISK] = { 212, 80, 74 },      [ACTIVITY_OTHER] = { 165, 48, 64 },
	[ACTIVITY_STOPPED] = { 275, 58, 77 },   [ACTIVITY_IDLE] = { 215, 12, 80 },
	[ACTIVITY_THROTTLED] = { 315, 62, 74 }, [ACTIVITY_CROWDED] = { 58, 62, 62 },
	[ACTIVITY_REPLY] = { 190, 70, 66 },
};
static const struct colour more = { 4, 85, 66 }, less = { 214, 80, 68 }, noise = { 215, 8, 86 };
static const double least_change = 0.05;

// The stacks from `first` up to `end`, which share their outermost `depth` functions.
struct box {
	size_t first, end, depth;
	double x, width;
	double weight_us[SIDE_COUNT];
	enum activity activity; // The one with the most time.
};

struct boxes {
	struct box *items;
	size_t count, capacity;
	double narrowest;
	bool is_cut; // There would be more rows.
};

// With a baseline a width is the mean of both shares, so that what has vanished is drawn too.
static void measure(const struct graph *graph, struct box *box)
{
	double by_activity[ACTIVITY_COUNT] = { 0 }, percent = 0;
	int sides = 0;
	for (int side = AFTER; side >= BEFORE && graph->profiles[side]; side--) {
		for (size_t i = box->first; i < box->end; i++) {
			for (int activity = 0; activity < ACTIVITY_COUNT; activity++) {
				double weight_us =
					graph->stacks.items[i]->weight_us[side][activity];
				box->weight_us[side] += weight_us;
				by_activity[activity] += weight_us;
			}
		}
		percent += profile_percent(graph->profiles[side], box->weight_us[side]);
		sides += graph->profiles[side]->weight_us > 0;
	}
	for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
		if (by_activity[activity] > by_activity[box->activity])
			box->activity = activity;
	box->width = (WIDTH - 2 * MARGIN) * percent / 100 / MAX(sides, 1);
}

static void add_callees(const struct graph *graph, struct box caller, struct boxes *boxes)
{
	struct graph_stack *const *stacks = graph->stacks.items;
	size_t depth = caller.depth;
	size_t first = caller.first;
	while (first < caller.end && stacks[first]->depth == depth)
		first++;
	for (double x = caller.x; first < caller.end;) {
		struct box box = { first, first + 1, depth + 1, x };
		while (box.end < caller.end && stacks[box.end]->places[depth]->function ==
						       stacks[first]->places[depth]->function)
			box.end++;
		measure(graph, &box);
		if (box.width >= boxes->narrowest)
			PUSH(boxes, box);
		x += box.width;
		first = box.end;
	}
}

// Row by row, so the last is among the deepest.
static struct boxes lay_out(const struct graph *graph, double narrowest)
{
	struct boxes boxes = { .narrowest = narrowest };
	struct box root = { .end = graph->stacks.count, .x = MARGIN };
	measure(graph, &root);
	if (root.end)
		PUSH(&boxes, root);
	for (size_t i = 0; i < boxes.count && !boxes.is_cut;) {
		for (size_t row_end = boxes.count; i < row_end; i++)
			add_callees(graph, boxes.items[i], &boxes);
		boxes.is_cut = i < boxes.count && boxes.count > MOST_BOXES;
	}
	return boxes;
}

// Not every viewer of SVG knows hsl().
static unsigned rgb(struct colour colour)
{
	double lightness = colour.lightness / 100.0;
	double reach = colour.saturation / 100.0 * fmin(lightness, 1 - lightness);
	unsigned value = 0;
	for (int offset = 12; offset > 0; offset -= 4) {
		double k = fmod(offset + colour.hue / 30.0, 12);
		value = value << 8 |
			lround(255 * (lightness - reach * fmax(-1, fmin(fmin(k - 3, 9 - k), 1))));
	}
	return value;
}

static struct colour colour_of(const struct graph *graph, const struct box *box, const char *name)
{
	if (!graph->profiles[BEFORE]) {
		struct colour colour = activity_colours[box->activity];
		colour.lightness += (int)(hash_text(0, name) % 9) - 3;
		return colour;
	}
	// As in model.js: the margin of a time is that of a count of samples.
	double time[SIDE_COUNT], margin = 0;
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		const struct profile *profile = graph->profiles[side];
		double per_us = graph->compares_totals ? 1 : fmax(profile_sampled_us(profile), 1);
		double sample_us = profile->weight_us / fmax(profile->effective_n, 1);
		time[side] = box->weight_us[side] / per_us;
		margin += 1.96 * sqrt(box->weight_us[side] * sample_us) / per_us;
	}
	double change = time[AFTER] - time[BEFORE];
	if (fabs(change) <= fmax(margin, least_change * time[BEFORE]))
		return noise;
	struct colour colour = change > 0 ? more : less;
	colour.lightness += (int)(20 * (1 - fabs(change) / fmax(time[AFTER], time[BEFORE])));
	return colour;
}

static void put_text(FILE *file, double x, size_t y, double width, const char *raw)
{
	size_t columns = (size_t)(fmax(width, 0) * 10 / COLUMN_TENTHS);
	if (columns < 3)
		return;
	AUTO(free) char *printable = text_printable(raw);
	AUTO(free) char *text = terminal_clip(printable, columns);
	fprintf(file, "<text x=\"%.1f\" y=\"%zu\">", x, y + ROW - 5);
	quote_xml(file, text);
	fputs("</text>", file);
}

static void put_rectangle(FILE *file, double x, size_t y, double width, struct colour colour)
{
	fprintf(file,
		"<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" rx=\"2\" fill=\"#%06x\"/>",
		x, y, width > 2 ? width - 1 : width, ROW - 1, rgb(colour));
}

static void put_box(const struct graph *graph, const struct box *box, size_t y, FILE *file)
{
	const struct graph_stack *stack = graph->stacks.items[box->first];
	const char *name =
		box->depth ? graph->functions.items[stack->places[box->depth - 1]->function]->label
			   : "all";
	fputs("<g><title>", file);
	quote_xml(file, name);
	fprintf(file, " (%s, %.2f%%", duration_format(llround(box->weight_us[AFTER])).text,
		profile_percent(graph->profiles[AFTER], box->weight_us[AFTER]));
	if (graph->profiles[BEFORE])
		fprintf(file, ", was %.2f%%",
			profile_percent(graph->profiles[BEFORE], box->weight_us[BEFORE]));
	fputs(")</title>", file);
	put_rectangle(file, box->x, y, box->width, colour_of(graph, box, name));
	put_text(file, box->x + 3, y, box->width - 5, name);
	fputs("</g>\n", file);
}

static void put_key(FILE *file, double *x, size_t y, struct colour colour, const char *meaning)
{
	put_rectangle(file, *x, y, ROW, colour);
	put_text(file, *x + ROW + 3, y, WIDTH, meaning);
	*x += 2 * ROW + (double)(strlen(meaning) * COLUMN_TENTHS) / 10;
}

void graph_write_svg(const struct graph *graph, FILE *file)
{
	// In a graph that is too large, boxes that can hardly be seen go before any row does.
	struct page *caption = graph->caption;
	struct boxes boxes = lay_out(graph, 0.3);
	if (boxes.is_cut) {
		free(boxes.items);
		boxes = lay_out(graph, 1.2);
	}
	size_t rows = boxes.count ? boxes.items[boxes.count - 1].depth + 1 : 0;
	if (boxes.is_cut)
		page_add_wrapped(
			caption, STYLE_YELLOW,
			"Only the outermost %zu frames fit in a picture. A .html file has all.",
			rows - 1);
	size_t height = (caption->lines.count + 2 + rows) * ROW + 2 * (size_t)MARGIN, y = MARGIN;
	fprintf(file,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\""
		" viewBox=\"0 0 %d %zu\" font-family=\"monospace\" font-size=\"11\" "
		"fill=\"#1c2128\">\n"
		"<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
		WIDTH, height, WIDTH, height);
	FOR_EACH(line, &caption->lines) {
		put_text(file, MARGIN, y, WIDTH - 2 * MARGIN, line->pieces.items->text);
		y += ROW;
	}

	double x = MARGIN;
	if (graph->profiles[BEFORE]) {
		put_key(file, &x, y + 4, more,
			graph->compares_totals ? "more total time" : "more time per second");
		put_key(file, &x, y + 4, less, "less");
		put_key(file, &x, y + 4, noise,
			"within the margins. A width is the mean of both shares.");
	} else {
		for (int i = 0; i < ACTIVITY_COUNT; i++)
			put_key(file, &x, y + 4, activity_colours[i], activity_names[i]);
	}
	FOR_EACH(box, &boxes)
		put_box(graph, box, height - MARGIN - (box->depth + 1) * ROW, file);
	fputs("</svg>\n", file);
	free(boxes.items);
}
