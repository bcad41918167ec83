// A profile in other tools' formats. The caller notices if writing to `file` fails.
#pragma once
#include "cli/query/profile.h"
#include <stdio.h>

// What the counts of folded stacks are.
enum unit {
	UNIT_AUTO, // Samples if they all weigh the same, so that nothing is lost; else time.
	UNIT_US,
	UNIT_SAMPLES,
};

void export_folded(const struct profile *profile, enum unit unit, FILE *file);
void export_pprof(const struct profile *profile, FILE *file);
void export_speedscope(const struct profile *profile, FILE *file);
void export_csv(const struct profile *profile, FILE *file);

// "main;serve;parse", in printable text and with no other semicolons. The caller frees it.
char *export_fold_stack(const struct stack *stack);

// Rounds a series so that the errors do not add up. Start with zero.
static inline int64_t export_round(double *carry, double value)
{
	double wanted = MIN(value + *carry, 1e18);
	int64_t whole = wanted > 0 ? (int64_t)(wanted + 0.5) : 0;
	*carry = wanted > -1 ? wanted - (double)whole : 0;
	return whole;
}
