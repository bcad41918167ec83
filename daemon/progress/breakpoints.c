// Shares out a thread's few hardware breakpoints.
#include "daemon/progress/step.h"

void breakpoints_collect(struct look *look)
{
	struct breakpoints *breakpoints = look->breakpoints;
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++) {
		struct breakpoint *breakpoint = &breakpoints->request.breakpoints[slot];
		const struct breakpoint_result *result = &look->seen->probes.breakpoints[slot];
		if (result->outcome == BREAKPOINT_REFUSED)
			breakpoints->refused_us = look->now_us;
		else if (breakpoint->use && breakpoint->set_us > breakpoints->refused_us)
			breakpoints->refused_us = 0;
		if (!result->outcome || breakpoint->use == BREAKPOINT_CALL)
			continue;
		if (result->outcome == BREAKPOINT_FIRED)
			look->fired[breakpoint->use] = result;
		look->misplaced[breakpoint->use] = result->outcome == BREAKPOINT_NO_PLACE;
		*breakpoint = (struct breakpoint){ 0 };
	}
}

bool breakpoints_usable(const struct look *look)
{
	int64_t refused_us = look->breakpoints->refused_us;
	return !refused_us || look->now_us - refused_us > REFUSAL_LASTS_US;
}

struct breakpoint *breakpoints_find(struct breakpoints *breakpoints, enum breakpoint_use use)
{
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++)
		if (breakpoints->request.breakpoints[slot].use == use)
			return &breakpoints->request.breakpoints[slot];
	return NULL;
}

void breakpoints_drop(struct breakpoints *breakpoints, enum breakpoint_use use)
{
	struct breakpoint *breakpoint = breakpoints_find(breakpoints, use);
	if (breakpoint)
		*breakpoint = (struct breakpoint){ 0 };
}

bool breakpoints_set(struct look *look, struct breakpoint wanted)
{
	struct breakpoint *slot = wanted.use == BREAKPOINT_CALL
					  ? NULL
					  : breakpoints_find(look->breakpoints, wanted.use);
	for (enum breakpoint_use use = BREAKPOINT_FREE; !slot && use < wanted.use; use++)
		slot = breakpoints_find(look->breakpoints, use);
	if (!slot || !breakpoints_usable(look))
		return false;
	*slot = wanted;
	slot->set_us = look->now_us;
	return true;
}
