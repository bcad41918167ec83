// Facts and rules to findings, as a pure function. pmp-stuck(7) describes what it decides.
#pragma once
#include "cli/verdict/finding.h"

#define DEFAULT_THRESHOLD_US (30 * SECOND_US)

struct thresholds {
	int64_t stuck_us;
	int64_t critical_us; // Or 0.
};

// A finding for every present subject, healthy ones too, but for bystanders that explain nothing.
// Then those of past episodes, latest first. Within each, causes come first and then the oldest.
// The findings point into `subjects`.
void verdict_judge(const struct subjects *subjects, const struct thresholds *thresholds,
		   struct findings *out);
