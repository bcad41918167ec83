#include "daemon/sampler/cpu_budget.h"
#include "common/clock.h"
#include "common/log.h"
#include <math.h>
#include <sys/param.h>

#define WINDOW_US (5 * SECOND_US)
#define LOWEST_RATE_HZ 0.5
// How much of the budget one process may use, over how long that is reckoned, and the longest that
// it is passed over for.
#define LARGEST_SHARE 0.25
#define SHARE_WINDOW_US (30 * SECOND_US)
#define LONGEST_PAUSE_US (10 * SECOND_US)

// Weights are times, so a lower rate widens the margins and biases nothing.
void cpu_budget_keep(struct cpu_budget *budget, double rate_hz, int64_t now_us)
{
	if (!budget->max_cpu || now_us - budget->start_us < WINDOW_US)
		return;
	int64_t cpu_us = clock_us(CLOCK_PROCESS_CPUTIME_ID);
	double used = (double)(cpu_us - budget->start_cpu_us) / (double)(now_us - budget->start_us);
	double lowest = fmin(1, LOWEST_RATE_HZ / rate_hz);
	if (budget->start_us) {
		double factor = fmin(0.9 * budget->max_cpu / used, 2);
		budget->throttle = fmax(lowest, fmin(1, budget->throttle * factor));
	}
	if (budget->throttle < 0.9 && !budget->warned) {
		budget->warned = true;
		log_notice("lowering the rate to %.1f Hz to stay within %g%% of a core (--max-cpu)",
			   budget->throttle * rate_hz, 100 * budget->max_cpu);
	}
	budget->start_us = now_us;
	budget->start_cpu_us = cpu_us;
}

// Otherwise the costliest process would lower the rate of all, and one that keeps blocking the
// runner would keep leaving them without one.
void cpu_budget_charge(const struct cpu_budget *budget, int64_t *paid_us, int64_t cpu_us,
		       bool blocked, int64_t now_us)
{
	double share = LARGEST_SHARE * (budget->max_cpu ?: 1);
	int64_t until_us =
		MAX(*paid_us, now_us - SHARE_WINDOW_US) + (int64_t)((double)cpu_us / share);
	*paid_us = MIN(blocked ? INT64_MAX : until_us, now_us + LONGEST_PAUSE_US);
}
