// https://www.speedscope.app/file-format-schema.json: a sampled profile for each thread.
#include "cli/formats/export/writers.h"
#include "cli/formats/quote.h"
#include <inttypes.h>

// The samples of one thread.
struct lane {
	const struct thread *thread;
	double weight_us;
	VEC(const struct sample *) samples;
};

static int heaviest_first(const void *left, const void *right)
{
	const struct lane *a = left, *b = right;
	return (a->weight_us < b->weight_us) - (a->weight_us > b->weight_us);
}

static void put_lane(FILE *file, const struct lane *lane, const size_t *numbers, double *carry)
{
	const struct thread *thread = lane->thread;
	AUTO(free)
	char *name = thread->tid ? xasprintf("%s %d (%s)", thread->name, thread->tid,
					     thread->process->name)
				 : xstrdup(thread->name);
	fputs("\n{\"type\":\"sampled\",\"unit\":\"microseconds\",\"name\":", file);
	quote_json(file, name);
	fputs(",\"samples\":[", file);
	FOR_EACH(sample, &lane->samples) {
		const struct stack *stack = (*sample)->stack;
		fputs(sample == lane->samples.items ? "[" : ",[", file);
		for (size_t i = stack->depth; i--;)
			fprintf(file, i ? "%zu," : "%zu]",
				numbers[stack->frames[i]->function->index] - 1);
	}
	fputs("],\"weights\":[", file);
	uint64_t total_us = 0;
	FOR_EACH(sample, &lane->samples) {
		int64_t weight_us = export_round(carry, (*sample)->weight_us);
		fprintf(file, "%s%" PRId64, sample == lane->samples.items ? "" : ",", weight_us);
		total_us += weight_us;
	}
	fprintf(file, "],\"startValue\":0,\"endValue\":%" PRIu64 "}", total_us);
}

void export_speedscope(const struct profile *profile, FILE *file)
{
	AUTO(free)
	size_t *numbers = xcalloc(catalog_function_count(profile->catalog), sizeof *numbers);
	fprintf(file,
		"{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
		"\"exporter\":\"pmp@" PMP_VERSION "\",\"name\":\"pmp, %s time\","
		"\"activeProfileIndex\":0,\"shared\":{\"frames\":[",
		mode_names[profile->query.mode]);

	// Lists the functions that are used, and sets `numbers` to one more than their positions.
	size_t count = 0;
	FOR_EACH(sample, &profile->samples) {
		for (size_t i = 0; i < sample->stack->depth; i++) {
			const struct function *function = sample->stack->frames[i]->function;
			if (numbers[function->index])
				continue;
			fputs(count ? ",\n{\"name\":" : "\n{\"name\":", file);
			numbers[function->index] = ++count;
			quote_json(file, function->name);
			if (function->file || function->module) {
				fputs(",\"file\":", file);
				quote_json(file,
					   function->file ? function->file : function->module);
			}
			putc('}', file);
		}
	}

	fputs("]},\"profiles\":[", file);
	AUTO(map_clear) struct map by_thread = { 0 };
	FOR_EACH(sample, &profile->samples) {
		uintptr_t key = (uintptr_t)sample->thread;
		struct lane *lane = MAP_GET(&by_thread, key, struct lane);
		lane->thread = sample->thread;
		lane->weight_us += sample->weight_us;
		PUSH(&lane->samples, sample);
	}
	VEC(struct lane) lanes = { 0 };
	MAP_EACH(struct lane, lane, &by_thread)
		PUSH(&lanes, *lane);
	SORT(&lanes, heaviest_first);
	double carry = 0;
	FOR_EACH(lane, &lanes) {
		fputs(lane == lanes.items ? "" : ",", file);
		put_lane(file, lane, numbers, &carry);
		free(lane->samples.items);
	}
	free(lanes.items);
	fputs("]}\n", file);
}
