#include "cli/query/comparison.h"
#include "cli/query/namesakes.h"
#include "common/hash.h"
#include <math.h>
#include <string.h>

struct matcher {
	struct comparison *comparison;
	enum grouping by;
	struct map by_name, by_frame; // To positions in the rows.
	struct map builds;
};

// A bit for each side that has unnamed functions of the frame's build.
static int *sides_with_build(struct matcher *matcher, const struct frame *frame)
{
	uint64_t key = hash_text(0, frame->module->build_id);
	return MAP_GET(&matcher->builds, key, int);
}

// `frame` is NULL unless the grouping is by frame.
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
	    *sides_with_build(matcher, frame) != (1 << BEFORE | 1 << AFTER)) {
		free(name);
		name = xasprintf("[unnamed in %s]", module);
	}
	position = map_find(&matcher->by_name, name, strlen(name));
	if (!position) {
		position = map_add(&matcher->by_name, name, strlen(name), sizeof *position);
		*position = comparison->rows.count;
		PUSH(&comparison->rows,
		     (struct change){ TAKE(name), module, .function = function });
	}
	if (frame)
		*MAP_ADD(&matcher->by_frame, key, size_t) = *position;
	return &comparison->rows.items[*position];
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
			for (size_t i = 0; i < sample->stack->depth; i++)
				if (sample->stack->frames[i]->function->kind == FUNCTION_UNNAMED)
					*sides_with_build(&matcher, sample->stack->frames[i]) |=
						1 << side;

	bool by_frame = grouping_is_by_frame(by);
	for (int side = AFTER; side >= BEFORE; side--) {
		FOR_EACH(sample, &comparison->profiles[side]->samples) {
			size_t depth = by_frame && order == ORDER_TOTAL ? sample->stack->depth : 1;
			for (size_t i = 0; i < depth; i++) {
				struct change *row =
					find_row(&matcher, sample,
						 by_frame ? sample->stack->frames[i] : NULL);
				if (row->counted != sample)
					row->weight_us[side] += sample->weight_us;
				row->counted = sample;
			}
		}
	}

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
