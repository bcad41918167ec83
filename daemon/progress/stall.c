// Since when a thread that runs an interpreter cannot have finished any work unseen.
//
// Its calls come and go unseen by any watch, so equal frames and no I/O are not enough. It is
// stalled only while a native call that it made lasts, or its state repeats both in the interpreter
// and in the machine, or the interpreter shows one computation going on.
#include "daemon/progress/step.h"

// The earlier of two starts, either of which may be 0 for none.
static int64_t either(int64_t a_us, int64_t b_us)
{
	return a_us && b_us ? MIN(a_us, b_us) : MAX(a_us, b_us);
}

// Since when the innermost interpreted call has been in one native call, or 0.
static int64_t native_call_us(const struct open_calls *calls, const struct look *look)
{
	const struct open_call *call = NULL;
	for (size_t i = calls->all.count; i-- && calls->all.items[i].pc;)
		call = &calls->all.items[i];
	if (!call || look->seen->call)
		return 0;
	return call->observed_us || look->breakpoints->refused_us ? call->since_us : 0;
}

void stall_update(struct stall *stall, struct look *look, const struct open_calls *calls,
		  int64_t repeating_us)
{
	const struct interpreted *interpreted = &look->seen->interpreted;
	if (!interpreted->present) {
		// A capture that failed says nothing either way.
		stall->interpreted &= look->seen->stack->cut;
		return;
	}
	stall->interpreted = true;
	stall->first_us = either(stall->first_us, look->now_us);
	int64_t native_us = native_call_us(calls, look);
	stall->repeating_us = repeating_us ? either(native_us, interpreted->repeating_us) : 0;
	int64_t start_us =
		either(either(native_us, stall->repeating_us), interpreted->advancing_us);
	if (!start_us || start_us > stall->start_us)
		look_ends(look, stall->start_us);
	stall->start_us = start_us;
}

int64_t stall_limit(const struct stall *stall, int64_t start_us, int64_t also_us)
{
	if (!stall->interpreted)
		return start_us;
	if (!start_us || !also_us)
		return 0;
	return also_us > stall->first_us + FIRST_MOMENTS_US ? MAX(start_us, also_us) : start_us;
}
