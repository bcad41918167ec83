#include "cli/formats/export/writers.h"
#include "common/text.h"
#include <inttypes.h>
#include <math.h>

struct folded {
	char *stack;
	double weight_us;
};

char *export_fold_stack(const struct stack *stack)
{
	size_t size = 1;
	for (size_t i = 0; i < stack->depth; i++)
		size += strlen(stack->frames[i]->function->label) + 1;
	AUTO(free) char *joined = xmalloc(size);
	char *out = joined;
	for (size_t i = stack->depth; i--;) {
		// The format has no escapes.
		for (const char *c = stack->frames[i]->function->label; *c; c++)
			*out++ = *c == ';' ? ':' : *c;
		*out = ';';
		out += i > 0;
	}
	*out = '\0';
	// flamegraph.pl takes a number at the end of the stack for a second count.
	char *space = strrchr(joined, ' ');
	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
	return text_printable(joined);
}

static bool weigh_the_same(const struct profile *profile)
{
	FOR_EACH(sample, &profile->samples)
		if (fabs(sample->weight_us * profile->n / profile->weight_us - sample->amount.n) >
		    1e-4 * sample->amount.n)
			return false;
	return true;
}

static int by_stack(const void *a, const void *b)
{
	return strcmp(((const struct folded *)a)->stack, ((const struct folded *)b)->stack);
}

void export_folded(const struct profile *profile, enum unit unit, FILE *file)
{
	AUTO(free)
	struct folded *lines = xcalloc(catalog_stack_count(profile->catalog) + 1, sizeof *lines);
	FOR_EACH(sample, &profile->samples) {
		struct folded *line = &lines[sample->stack->index];
		line->stack = line->stack ? line->stack : export_fold_stack(sample->stack);
		line->weight_us += sample->weight_us;
	}
	size_t count = 0;
	for (size_t i = 0; i < catalog_stack_count(profile->catalog); i++)
		if (lines[i].stack)
			lines[count++] = lines[i];
	qsort(lines, count, sizeof *lines, by_stack);
	bool in_samples = unit == UNIT_SAMPLES || (unit == UNIT_AUTO && weigh_the_same(profile));
	double scale = in_samples && count ? profile->n / profile->weight_us : 1, carry = 0;
	int64_t sum = 0;
	for (size_t i = 0; i < count; i++) {
		sum += export_round(&carry, lines[i].weight_us * scale);
		if (sum && !text_equal(lines[i].stack, i + 1 < count ? lines[i + 1].stack : NULL)) {
			fprintf(file, "%s %" PRId64 "\n", lines[i].stack, sum);
			sum = 0;
		}
		free(lines[i].stack);
	}
}
