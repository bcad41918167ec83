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
	double growth; // Set by comparison_keep_growth().
	bool is_noise; // The change is inside the margin.
	const struct function *function; // One that it has, if its rows are frames with names.
	const struct sample *sample; // One that it has, from AFTER if it can be.
	const struct frame *frame; // Its frame in that, or NULL.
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

// Shares hide a slowdown of everything, so these go by amounts: threads on average, or total time.
struct growth_test {
	bool in_total;
	double slack; // The part of each side by which it may differ for no reason.
	double least; // No smaller change counts.
};

#define UNEVEN_LOAD 0.2 // The slack of a service, from one time to another.

double growth_amount(const struct growth_test *test, const struct profile *profile,
		     double weight_us);
// From BEFORE to AFTER. It is 0 unless it is beyond the margin of error and the test's limits.
double comparison_growth(const struct comparison *comparison, const struct growth_test *test,
			 const double weight_us[SIDE_COUNT]);
// Leaves the rows that have grown or shrunk, with the largest change first.
void comparison_keep_growth(struct comparison *comparison, const struct growth_test *test);
