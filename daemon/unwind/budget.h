// A limit on the CPU time of one job, such as unwinding a stack. Each step of a job is bounded, but
// a target that chooses its code and its stack can multiply them.
#pragma once
#include "common/clock.h"
#include <stdbool.h>

// All zero is a new budget.
struct budget {
	int64_t tick_us, first_us;
	bool is_spent;
};

// Cheap enough for every step: the CPU clock is read only when the kernel's tick has moved on.
static inline bool budget_is_spent(struct budget *budget)
{
	int64_t tick_us = clock_us(CLOCK_MONOTONIC_COARSE);
	if (budget->tick_us && tick_us != budget->tick_us) {
		int64_t used_us = clock_us(CLOCK_THREAD_CPUTIME_ID);
		budget->first_us = budget->first_us ? budget->first_us : used_us;
		budget->is_spent = used_us - budget->first_us > SECOND_US / 2;
	}
	budget->tick_us = tick_us;
	return budget->is_spent;
}
