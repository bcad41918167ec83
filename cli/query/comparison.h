// Two profiles side by side. Rows are matched by name, so the programs may be different builds.
#pragma once
#include "cli/query/ranking.h"

enum side {
	BEFORE,
	AFTER,
	SIDE_COUNT,
};

struct change {
	char *name; // As ranking_label gives it.
	const char *module; // Or NULL.
	double weight_us[SIDE_COUNT]; // Self or total.
	double points; // How its share changed.
	double margin; // Of that change, at 95%.
	bool is_noise; // The change is inside the margin.
	const struct function *function; // One that it has, if its rows are frames with names.
	const struct sample *counted; // Private.
};

struct comparison {
	const struct profile *profiles[SIDE_COUNT];
	VEC(struct change) rows; // Real changes first, and the largest first.
};

struct comparison *comparison_new(const struct profile *before, const struct profile *after,
				  enum grouping by, enum order order);
void comparison_free(struct comparison *comparison); // Accepts NULL.
DEFINE_AUTO(struct comparison *, comparison_free)
