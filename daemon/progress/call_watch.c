// The call watch: tells one long call from many short ones that look the same in every sample.
//
// A breakpoint on the instruction that made a call fires if the call is made again. While it is
// silent and the call is still on the stack, that call and all those outside it are the same ones.
// The search for the innermost such call goes outward when a watch fires, and inward again when a
// call that used to recur might have stopped doing so.
//
// An interpreter on the native stack makes all its calls from the same few instructions. There the
// breakpoint is on the return address, and the frame pointer tells which call has returned. That
// misses a call that ends in an exception.
#include "daemon/progress/step.h"

#define FOR_EACH_WATCH(watch, all)                                                                 \
	for (__typeof__(&*(all)->request.breakpoints) watch = (all)->request.breakpoints;          \
	     watch < (all)->request.breakpoints + ARCH_BREAKPOINTS; watch++)                       \
		if (watch->use == BREAKPOINT_CALL)

size_t call_watch_covered(const struct breakpoints *breakpoints)
{
	size_t covered = 0;
	FOR_EACH_WATCH(watch, breakpoints)
		covered = MAX(covered, watch->call + 1);
	return covered;
}

// A watch on a recursive call fires for other levels too. Its neighbours are looked at first.
static bool is_recursive(const struct open_calls *calls, size_t index)
{
	const struct open_call *call = &calls->all.items[index];
	for (size_t away = 1; away < calls->all.count; away++)
		if ((away <= index && call[-away].return_address == call->return_address) ||
		    (index + away < calls->all.count &&
		     call[away].return_address == call->return_address))
			return true;
	return false;
}

// The inner level may be brief, and show only after a watch has fired for it, as when a server's
// script runs commands through the dispatcher that ran the script.
static void discount_recursion(struct open_calls *calls)
{
	FOR_EACH(call, &calls->all) {
		if (!call->recurred_us)
			continue;
		if (!call->pc || !is_recursive(calls, call - calls->all.items))
			return;
		call->unwatchable = true;
		call->recurred_us = 0;
		int64_t outer_us = call > calls->all.items ? call[-1].since_us : 0;
		for (struct open_call *inner = call; inner < calls->all.items + calls->all.count;
		     inner++)
			inner->since_us = MAX(inner->seen_us, outer_us);
	}
}

size_t call_watch_check(struct open_calls *calls, struct look *look, size_t kept)
{
	int64_t now_us = look->now_us, set_us = 0;
	size_t recurred = kept, covered = 0; // The first is the outermost call that was made again.
	struct breakpoint *first = look->breakpoints->request.breakpoints;
	FOR_EACH_WATCH(watch, look->breakpoints) {
		int outcome = look->seen->probes.breakpoints[watch - first].outcome;
		if (outcome == BREAKPOINT_FIRED)
			recurred = MIN(recurred, watch->call);
		if (outcome == BREAKPOINT_NO_PLACE && watch->call < kept)
			calls->all.items[watch->call].unwatchable = true;
		if (outcome == BREAKPOINT_SWAMPED && watch->call < kept)
			calls->all.items[watch->call].swamped_us = now_us;
		if (outcome)
			*watch = (struct breakpoint){ 0 };
	}

	if (recurred < kept) {
		open_calls_restart(calls, look, recurred);
		struct open_call *call = &calls->all.items[recurred];
		call->recurred_us = now_us;
		call->recurrences = MIN(call->recurrences + 1, MOST_WATCH_RETRY_STEPS);
	}
	FOR_EACH_WATCH(watch, look->breakpoints) {
		if (watch->call >= recurred) {
			*watch = (struct breakpoint){ 0 };
			continue;
		}
		if (now_us - watch->set_us > WATCH_LONG_SILENT_US && now_us >= watch->read_us)
			watch->read_us = now_us + WATCH_SILENT_READ_US;
		if (watch->call >= covered) {
			covered = watch->call + 1;
			set_us = watch->set_us;
		}
	}
	discount_recursion(calls);
	bool recurs = false;
	for (size_t i = 0; i < calls->all.count; i++) {
		struct open_call *call = &calls->all.items[i];
		if (i < covered) {
			call->observed_us = call->observed_us ? call->observed_us : set_us;
			if (now_us - call->observed_us > WATCH_TRUSTED_US)
				call->recurred_us = 0;
			continue;
		}
		// Equal samples say nothing for a call that is known to recur, or for those in it.
		recurs |= call->recurred_us != 0;
		if (recurs)
			call->since_us = now_us;
		// A sleeper's calls all last until it is next seen to have run.
		call->observed_us = look->seen->call ? now_us : 0;
	}
	return recurred;
}

static bool is_watchable(struct open_calls *calls, size_t index, int64_t now_us)
{
	struct open_call *call = &calls->all.items[index];
	call->unwatchable = call->unwatchable || is_recursive(calls, index);
	return !call->unwatchable &&
	       (!call->swamped_us || now_us - call->swamped_us >= WATCH_RETRY_SWAMPED_US);
}

// The call in [low, high) to watch next: the nearest to `aim` that can be. `high` if there is none.
static size_t nearest_watchable(struct open_calls *calls, size_t low, size_t aim, size_t high,
				int64_t now_us)
{
	for (size_t i = aim; i < high; i++)
		if (is_watchable(calls, i, now_us))
			return i;
	for (size_t i = aim; i-- > low;)
		if (is_watchable(calls, i, now_us))
			return i;
	return high;
}

static bool choose(struct open_calls *calls, const struct look *look, size_t low, size_t *out)
{
	const struct open_call *all = calls->all.items;
	size_t high = low;
	while (high < calls->all.count && !all[high].recurred_us &&
	       look->now_us - all[high].since_us >= SUSPECT_AFTER_US)
		high++;
	int64_t recurred_us = high < calls->all.count ? all[high].recurred_us : 0;
	// The innermost is usually right. Once that has proved wrong, bisect.
	size_t aim = high == low ? low : recurred_us ? (low + high) / 2 : high - 1;
	*out = nearest_watchable(calls, low, aim, high, look->now_us);
	if (*out < high || !recurred_us)
		return *out < high;
	int64_t retry_us = look->seen->call ? all[high].recurrences * WATCH_RETRY_SLEEPING_US
					    : WATCH_RETRY_RUNNING_US;
	return look->now_us - recurred_us >= retry_us;
}

// Worth keeping are the innermost watch, and the innermost on a call that has never recurred, to
// fall back on. Any other goes once a watch further in has settled, or when its room is needed.
static void drop_spare(const struct open_calls *calls, struct look *look, bool needs_room)
{
	size_t covered = call_watch_covered(look->breakpoints), fallback = 0;
	FOR_EACH_WATCH(watch, look->breakpoints)
		if (!calls->all.items[watch->call].recurred_us)
			fallback = MAX(fallback, watch->call + 1);
	FOR_EACH_WATCH(spare, look->breakpoints) {
		bool settled = false;
		FOR_EACH_WATCH(inner, look->breakpoints)
			settled |= inner->call > spare->call &&
				   look->now_us - inner->set_us > WATCH_SETTLED_US;
		if (spare->call + 1 != covered && spare->call + 1 != fallback &&
		    (needs_room || settled)) {
			*spare = (struct breakpoint){ 0 };
			return;
		}
	}
}

void call_watch_search(struct open_calls *calls, struct look *look, size_t unsuspected)
{
	// Each armed watch adds to the cost of the thread's context switches.
	FOR_EACH_WATCH(watch, look->breakpoints)
		if (watch->call < unsuspected)
			*watch = (struct breakpoint){ 0 };
	size_t index = 0, low = MAX(call_watch_covered(look->breakpoints), unsuspected);
	bool wanted = breakpoints_usable(look) && choose(calls, look, low, &index);
	drop_spare(calls, look, wanted && !breakpoints_find(look->breakpoints, BREAKPOINT_FREE));
	if (!wanted)
		return;
	const struct open_call *call = &calls->all.items[index];
	breakpoints_set(look, (struct breakpoint){ BREAKPOINT_CALL,
						   call->shared_return ?: call->return_address,
						   .call = index, .callee_pc = call->pc,
						   .caller_fp = call->caller_fp });
}
