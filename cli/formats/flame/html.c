// page.html, with its styles, its scripts and the data that model.js describes put in.
#include "cli/formats/flame/excerpts.h"
#include "cli/formats/quote.h"
#include "common/text.h"
#include <math.h>

extern const char page_html[], palette_css[], page_css[], model_js[], colours_js[], flames_js[],
	timeline_js[], address_js[], details_js[], page_js[];

// The time of one stack. The fields before the weight are also its key.
struct cell {
	size_t stack, side, activity, interval, thread;
	double weight_us;
};

static void put_texts(FILE *file, const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		fputs(i ? "," : "", file);
		quote_json(file, texts[i]);
	}
}

static double sample_weight_us(const struct profile *profile)
{
	return profile && profile->effective_n > 0 ? profile->weight_us / profile->effective_n : 0;
}

// In runs of six numbers, and then the names of the threads that they refer to. Threads go by name,
// so that a pool is one choice, and on both sides.
static void put_cells(const struct graph *graph, size_t first_interval, size_t end_interval,
		      FILE *file)
{
	AUTO(map_clear) struct map cells = { 0 }, numbers = { 0 };
	VEC(const char *) threads = { 0 };
	for (int side = AFTER; side >= BEFORE && graph->profiles[side]; side--) {
		FOR_EACH(sample, &graph->profiles[side]->samples) {
			const char *name = sample->thread->name;
			size_t *number = map_get(&numbers, name, strlen(name), sizeof *number);
			if (numbers.count > threads.count) {
				*number = threads.count;
				PUSH(&threads, name);
			}
			size_t interval = MIN(sample->interval, end_interval - 1);
			interval -= MIN(interval, first_interval);
			struct cell key = { graph->by_index[side][sample->stack->index]->position,
					    side, sample->wait.activity,
					    side == AFTER ? interval : 0, *number };
			struct cell *cell = MAP_GET(&cells, key, struct cell);
			key.weight_us = cell->weight_us + sample->weight_us;
			*cell = key;
		}
	}
	fputs("\"cells\":[", file);
	MAP_EACH(struct cell, cell, &cells)
		fprintf(file, "%zu,%zu,%zu,%zu,%zu,%.0f%s", cell->stack, cell->side, cell->activity,
			cell->interval, cell->thread, fmin(cell->weight_us, 1e18),
			map_next(&cells, cell) ? "," : "");
	fputs("],\n\"threads\":[", file);
	put_texts(file, threads.items, threads.count);
	putc(']', file);
	free(threads.items);
}

static void put_code(const struct graph *graph, FILE *file)
{
	fputs(",\n\"functions\":[", file);
	FOR_EACH(item, &graph->functions) {
		const struct function *function = *item;
		const char *texts[] = { function->name, function->module, function->file,
					function->short_file ?: function->module };
		fputs(item == graph->functions.items ? "[" : ",\n[", file);
		put_texts(file, texts, ARRAY_SIZE(texts) - (function->label == function->name));
		putc(']', file);
	}
	fputs("],\n\"places\":[", file);
	MAP_EACH(struct graph_place, place, &graph->places) {
		const struct frame *frame = place->frame;
		fprintf(file, "%s[%u,%d", place->index ? "," : "", place->function,
			frame ? frame->line : 0);
		if (frame &&
		    !text_equal(frame->file, graph->functions.items[place->function]->file)) {
			putc(',', file);
			quote_json(file, frame->file);
		}
		putc(']', file);
	}
	fputs("],\n\"excerpts\":", file);
	excerpts_write(graph, file);
}

static struct tm local_date(int64_t at_us)
{
	struct tm date = { 0 };
	localtime_r(&(time_t){ at_us / SECOND_US }, &date);
	return date;
}

static void put_data(const struct graph *graph, FILE *file)
{
	const struct profile *before = graph->profiles[BEFORE], *after = graph->profiles[AFTER];
	fprintf(file, "{\"mode\":\"%s\",\"hasBaseline\":%s,\"sampleWeights\":[%.3f,%.3f]",
		mode_names[after->query.mode], before ? "true" : "false", sample_weight_us(before),
		sample_weight_us(after));
	fputs(",\n\"activities\":[", file);
	put_texts(file, activity_names, ACTIVITY_COUNT);

	fputs("],\n\"zone\":", file);
	quote_json(file, local_date(after->query.window.until_us).tm_zone ?: "UTC");
	fprintf(file, ",\"measure\":\"%s\",\"baselineSampled\":%.0f,\"threadWeight\":%.0f",
		graph->compares_totals ? "total" : "rate", before ? profile_sampled_us(before) : 0,
		after->thread_us);
	put_code(graph, file);

	fputs(",\n\"stacks\":[", file);
	const struct graph_stack *previous = NULL;
	FOR_EACH(item, &graph->stacks) {
		const struct graph_stack *stack = *item;
		size_t shared = 0;
		while (previous && shared < MIN(previous->depth, stack->depth) &&
		       previous->places[shared] == stack->places[shared])
			shared++;
		fprintf(file, "%s[%zu", previous ? "," : "", shared);
		for (size_t i = shared; i < stack->depth; i++)
			fprintf(file, ",%u", stack->places[i]->index);
		putc(']', file);
		previous = stack;
	}

	// From the first interval that was sampled to the last.
	size_t first = 0, end = 1;
	if (after->coverage.count) {
		struct window sampled = coverage_extent(&after->coverage);
		first = profile_interval_at(after, sampled.since_us);
		end = profile_interval_at(after, sampled.until_us - 1) + 1;
	}
	fputs("],\n\"intervals\":[", file);
	for (size_t i = first; i < end; i++) {
		struct window window = profile_interval(after, i);
		fprintf(file, "%s[%lld,%lld,%lld,%lld]", i == first ? "" : ",",
			(long long)window.since_us, (long long)window.until_us,
			(long long)coverage_within_us(&after->coverage, window),
			(long long)local_date(window.since_us).tm_gmtoff * SECOND_US);
	}
	fputs("],\n", file);
	put_cells(graph, first, end, file);
	putc('}', file);
}

static void put_caption(const struct page *caption, FILE *file)
{
	FOR_EACH(line, &caption->lines) {
		enum style style = line->pieces.items->style;
		const char *class = style == STYLE_BOLD ? "sums" : "window";
		fprintf(file, "<p class=\"%s\">", style == STYLE_YELLOW ? "warning" : class);
		quote_xml(file, line->pieces.items->text);
		fputs("</p>\n", file);
	}
}

void graph_write_html(const struct graph *graph, FILE *file)
{
	const char *at = page_html;
	for (const char *part; (part = strstr(at, "{{")); at = strstr(part, "}}") + strlen("}}")) {
		fwrite(at, 1, part - at, file);
		if (text_starts_with(part, "{{styles}}"))
			fprintf(file, "%s%s", palette_css, page_css);
		else if (text_starts_with(part, "{{caption}}"))
			put_caption(graph->caption, file);
		else if (text_starts_with(part, "{{data}}"))
			put_data(graph, file);
		else if (text_starts_with(part, "{{scripts}}"))
			fprintf(file, "%s%s%s%s%s%s%s", model_js, colours_js, flames_js,
				timeline_js, address_js, details_js, page_js);
	}
	fputs(at, file);
}
