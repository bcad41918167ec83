#include "cli/query/comparison.h"
#include "cli/query/namesakes.h"
#include "common/hash.h"
#include <math.h>
#include <string.h>

enum {
	BOTH_SIDES = 1 << BEFORE | 1 << AFTER
};

struct matcher {
	struct comparison *comparison;
	enum grouping by;
	struct map by_name, by_frame; // To positions in the rows.
	struct map builds, sites;
};

// A bit for each side that has unnamed functions of the frame's build.
static int *sides_with_build(struct matcher *matcher, const struct frame *frame)
{
	uint64_t key = hash_text(0, frame->module->build_id);
	return MAP_GET(&matcher->builds, key, int);
}

// The same for the sides that have a wait with that label.
static int *sides_with_site(struct matcher *matcher, const char *label)
{
	return map_get(&matcher->sites, label, strlen(label), sizeof(int));
}

// An edit moves the lines below it. So a function's waits of one kind are one row, as far as their
// lines are on one side only.
static char *key_of_wait(struct matcher *matcher, const struct sample *sample, const char *label)
{
	struct site site = sample_site(sample);
	if (!site.frame || *sides_with_site(matcher, label) == BOTH_SIDES)
		return xstrdup(label);
	struct frame moved = *site.frame;
	moved.line = -1;
	site.frame = &moved;
	return site_describe(site);
}

static bool is_wait_row(enum grouping by, const struct sample *sample)
{
	return by == BY_PLACE && sample_is_waiting(sample);
}

// `frame` is NULL unless the row is about one.
static struct change *find_row(struct matcher *matcher, const struct sample *sample,
			       const struct frame *frame)
{
	struct comparison *comparison = matcher->comparison;
	uintptr_t key = (uintptr_t)frame;
	size_t *position = MAP_FIND(&matcher->by_frame, key);
	if (position)
		return &comparison->rows.items[*position];
	AUTO(free) char *name = ranking_label(matcher->by, sample, frame);
	const struct function *function =
		frame && frame->function->kind == FUNCTION_NAMED ? frame->function : NULL;
	const char *module = frame ? frame->function->module : NULL;
	// An address means nothing in another build, so there a module's unnamed functions are one
	// row.
	if (module && frame->function->kind == FUNCTION_UNNAMED && matcher->by != BY_MODULE &&
	    *sides_with_build(matcher, frame) != BOTH_SIDES) {
		free(name);
		name = xasprintf("[unnamed in %s]", module);
	}
	AUTO(free)
	char *match = !frame && matcher->by == BY_PLACE ? key_of_wait(matcher, sample, name)
							: xstrdup(name);
	position = map_find(&matcher->by_name, match, strlen(match));
	if (!position) {
		position = map_add(&matcher->by_name, match, strlen(match), sizeof *position);
		*position = comparison->rows.count;
		PUSH(&comparison->rows, (struct change){ TAKE(name), module, .function = function,
							 .frame = frame, .sample = sample });
	}
	if (frame)
		*MAP_ADD(&matcher->by_frame, key, size_t) = *position;
	return &comparison->rows.items[*position];
}

static void survey(struct matcher *matcher, const struct sample *sample, enum side side)
{
	for (size_t i = 0; i < sample->stack->depth; i++)
		if (sample->stack->frames[i]->function->kind == FUNCTION_UNNAMED)
			*sides_with_build(matcher, sample->stack->frames[i]) |= 1 << side;
	if (is_wait_row(matcher->by, sample)) {
		AUTO(free) char *label = ranking_label(BY_PLACE, sample, NULL);
		*sides_with_site(matcher, label) |= 1 << side;
	}
}

static void add_weight(struct change *row, const struct sample *sample, enum side side)
{
	if (row->counted != sample)
		row->weight_us[side] += sample->weight_us;
	row->counted = sample;
}

static void add_sample(struct matcher *matcher, const struct sample *sample, enum side side,
		       enum order order)
{
	const struct stack *stack = sample->stack;
	bool by_frame = grouping_is_by_frame(matcher->by),
	     is_wait = is_wait_row(matcher->by, sample);
	const struct frame *own = by_frame && !is_wait ? stack->frames[0] : NULL;
	add_weight(find_row(matcher, sample, own), sample, side);
	if (by_frame && order == ORDER_TOTAL)
		for (size_t i = is_wait ? stack_user_index(stack) : 1; i < stack->depth; i++)
			add_weight(find_row(matcher, sample, stack->frames[i]), sample, side);
}

static int by_size(const void *left, const void *right)
{
	const struct change *a = left, *b = right;
	if (a->is_noise != b->is_noise)
		return a->is_noise - b->is_noise;
	if (fabs(fabs(a->points) - fabs(b->points)) > 1e-9)
		return fabs(a->points) > fabs(b->points) ? -1 : 1;
	return a->points != b->points ? (a->points > b->points ? -1 : 1) : strcmp(a->name, b->name);
}

struct comparison *comparison_new(const struct profile *before, const struct profile *after,
				  enum grouping by, enum order order)
{
	struct comparison *comparison = NEW(struct comparison);
	*comparison = (struct comparison){ { before, after } };
	struct matcher matcher = { comparison, by };
	namesakes_label(after->catalog, before->catalog);
	for (int side = BEFORE; side <= AFTER; side++)
		FOR_EACH(sample, &comparison->profiles[side]->samples)
			survey(&matcher, sample, side);
	for (int side = AFTER; side >= BEFORE; side--)
		FOR_EACH(sample, &comparison->profiles[side]->samples)
			add_sample(&matcher, sample, side, order);

	FOR_EACH(row, &comparison->rows) {
		row->points = profile_percent(after, row->weight_us[AFTER]) -
			      profile_percent(before, row->weight_us[BEFORE]);
		// The sum, and not the smaller root of the squares: among hundreds of rows, a test
		// that is wrong once in twenty would always find something.
		row->margin = profile_margin(before, row->weight_us[BEFORE]) +
			      profile_margin(after, row->weight_us[AFTER]);
		row->is_noise = fabs(row->points) <= row->margin;
	}
	SORT(&comparison->rows, by_size);
	map_clear(&matcher.by_name);
	map_clear(&matcher.by_frame);
	map_clear(&matcher.builds);
	map_clear(&matcher.sites);
	return comparison;
}

void comparison_free(struct comparison *comparison)
{
	if (!comparison)
		return;
	FOR_EACH(row, &comparison->rows)
		free(row->name);
	free(comparison->rows.items);
	free(comparison);
}

double growth_amount(const struct growth_test *test, const struct profile *profile,
		     double weight_us)
{
	return test->in_total ? weight_us : profile_threads(profile, weight_us);
}

double comparison_growth(const struct comparison *comparison, const struct growth_test *test,
			 const double weight_us[SIDE_COUNT])
{
	double margin = 0, growth = 0;
	for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
		const struct profile *profile = comparison->profiles[side];
		double sample_us = profile->weight_us / MAX(profile->effective_n, 1);
		// Two standard errors of a count. A side with no sample may just have missed it.
		double error_us = 2 * sqrt(MAX(weight_us[side], sample_us) * sample_us);
		margin +=
			growth_amount(test, profile, MAX(error_us, weight_us[side] * test->slack));
		growth = growth_amount(test, profile, weight_us[side]) - growth;
	}
	return fabs(growth) > MAX(margin, test->least) ? growth : 0;
}

static int by_growth(const void *left, const void *right)
{
	double a = fabs(((const struct change *)left)->growth);
	double b = fabs(((const struct change *)right)->growth);
	return (a < b) - (a > b);
}

void comparison_keep_growth(struct comparison *comparison, const struct growth_test *test)
{
	size_t kept = 0;
	FOR_EACH(row, &comparison->rows) {
		row->growth = comparison_growth(comparison, test, row->weight_us);
		if (row->growth != 0)
			comparison->rows.items[kept++] = *row;
		else
			free(row->name);
	}
	comparison->rows.count = kept;
	SORT(&comparison->rows, by_growth);
}
