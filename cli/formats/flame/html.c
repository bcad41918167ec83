// page.html, with its styles, its scripts and the data that model.js describes put in.
#include "cli/formats/flame/flame_graph.h"
#include "cli/formats/quote.h"
#include "common/text.h"
#include <math.h>

extern const char page_html[], page_css[], model_js[], colours_js[], flames_js[], timeline_js[],
	page_js[];

struct writer {
	const struct graph *graph;
	FILE *file;
	struct map thread_numbers;
	VEC(const char *) threads; // By name, so that a pool is one choice, and on both sides.
	size_t first_interval, end_interval; // From the first that was sampled to the last.
};

// The time of one stack. The fields before the weight are also its key.
struct cell {
	size_t stack, side, activity, interval, thread;
	double weight_us;
};

static void put_functions(const struct writer *writer)
{
	FOR_EACH(function, &writer->graph->functions) {
		fputs(function == writer->graph->functions.items ? "[" : ",\n[", writer->file);
		quote_json(writer->file, (*function)->name);
		putc(',', writer->file);
		quote_json(writer->file, (*function)->module);
		putc(',', writer->file);
		quote_json(writer->file, (*function)->file);
		putc(']', writer->file);
	}
}

static void put_stacks(const struct writer *writer)
{
	const struct graph_stack *previous = NULL;
	FOR_EACH(item, &writer->graph->stacks) {
		const struct graph_stack *stack = *item;
		size_t shared = 0;
		while (previous && shared < MIN(previous->depth, stack->depth) &&
		       previous->functions[shared] == stack->functions[shared])
			shared++;
		fprintf(writer->file, "%s[%zu", previous ? "," : "", shared);
		for (size_t i = shared; i < stack->depth; i++)
			fprintf(writer->file, ",%u", stack->functions[i]);
		putc(']', writer->file);
		previous = stack;
	}
}

static size_t thread_number(struct writer *writer, const char *name)
{
	size_t *number = map_get(&writer->thread_numbers, name, strlen(name), sizeof *number);
	if (writer->thread_numbers.count > writer->threads.count) {
		*number = writer->threads.count;
		PUSH(&writer->threads, name);
	}
	return *number;
}

static void put_cells(struct writer *writer)
{
	AUTO(map_clear) struct map cells = { 0 };
	for (int side = AFTER; side >= BEFORE && writer->graph->profiles[side]; side--) {
		FOR_EACH(sample, &writer->graph->profiles[side]->samples) {
			size_t interval = MIN(sample->interval, writer->end_interval - 1);
			interval -= MIN(interval, writer->first_interval);
			struct cell key = {
				.stack = writer->graph->by_index[side][sample->stack->index]
						 ->position,
				.side = side,
				.activity = sample->wait.activity,
				.interval = side == AFTER ? interval : 0,
				.thread = thread_number(writer, sample->thread->name),
			};
			struct cell *cell = MAP_GET(&cells, key, struct cell);
			key.weight_us = cell->weight_us + sample->weight_us;
			*cell = key;
		}
	}
	const char *separator = "";
	MAP_EACH(struct cell, cell, &cells) {
		fprintf(writer->file, "%s%zu,%zu,%zu,%zu,%zu,%.0f", separator, cell->stack,
			cell->side, cell->activity, cell->interval, cell->thread,
			fmin(cell->weight_us, 1e18));
		separator = ",";
	}
}

static void put_intervals(const struct writer *writer)
{
	const struct profile *profile = writer->graph->profiles[AFTER];
	for (size_t i = writer->first_interval; i < writer->end_interval; i++) {
		struct window window = profile_interval(profile, i);
		fprintf(writer->file, "%s[%lld,%lld,%lld]", i == writer->first_interval ? "" : ",",
			(long long)window.since_us, (long long)window.until_us,
			(long long)coverage_within_us(&profile->coverage, window));
	}
}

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

static void put_data(struct writer *writer)
{
	FILE *file = writer->file;
	const struct profile *const *profiles = writer->graph->profiles;
	fprintf(file, "{\"mode\":\"%s\",\"hasBaseline\":%s,\"sampleWeights\":[%.3f,%.3f]",
		mode_names[profiles[AFTER]->query.mode], profiles[BEFORE] ? "true" : "false",
		sample_weight_us(profiles[BEFORE]), sample_weight_us(profiles[AFTER]));
	fputs(",\n\"activities\":[", file);
	put_texts(file, activity_names, ACTIVITY_COUNT);
	fputs("],\n\"functions\":[", file);
	put_functions(writer);
	fputs("],\n\"stacks\":[", file);
	put_stacks(writer);
	fputs("],\n\"intervals\":[", file);
	put_intervals(writer);
	fputs("],\n\"cells\":[", file);
	put_cells(writer);
	fputs("],\n\"threads\":[", file);
	put_texts(file, writer->threads.items, writer->threads.count);
	fputs("]}", file);
}

static void put_caption(const struct writer *writer)
{
	FOR_EACH(line, &writer->graph->caption->lines) {
		enum style style = line->pieces.items->style;
		fprintf(writer->file, "<p class=\"%s\">",
			style == STYLE_YELLOW ? "warning"
			: style == STYLE_BOLD ? "sums"
					      : "window");
		quote_xml(writer->file, line->pieces.items->text);
		fputs("</p>\n", writer->file);
	}
}

void graph_write_html(const struct graph *graph, FILE *file)
{
	struct writer writer = { graph, file, .end_interval = 1 };
	const struct profile *profile = graph->profiles[AFTER];
	const struct coverage *sampled = &profile->coverage;
	if (sampled->count) {
		writer.first_interval = profile_interval_at(profile, sampled->items->since_us);
		writer.end_interval =
			1 + profile_interval_at(profile,
						sampled->items[sampled->count - 1].until_us - 1);
	}
	const char *at = page_html;
	for (const char *part; (part = strstr(at, "{{")); at = strstr(part, "}}") + strlen("}}")) {
		fwrite(at, 1, part - at, file);
		if (text_starts_with(part, "{{styles}}"))
			fputs(page_css, file);
		else if (text_starts_with(part, "{{caption}}"))
			put_caption(&writer);
		else if (text_starts_with(part, "{{data}}"))
			put_data(&writer);
		else if (text_starts_with(part, "{{scripts}}"))
			fprintf(file, "%s%s%s%s%s", model_js, colours_js, flames_js, timeline_js,
				page_js);
	}
	fputs(at, file);
	map_clear(&writer.thread_numbers);
	free(writer.threads.items);
}
