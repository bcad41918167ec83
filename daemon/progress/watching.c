#include "daemon/progress/watching.h"
#include "daemon/unwind/calls.h"
#include "daemon/unwind/code.h"
#include <sys/param.h>

#define RETRY_RUNNING_US (500 * MILLISECOND_US)
#define RETRY_SLEEPING_US SECOND_US
#define SETTLED_US SECOND_US
#define LONG_SILENT_US (10 * SECOND_US)
#define SILENT_READ_US (200 * MILLISECOND_US)
#define FORGIVEN_US MINUTE_US
enum {
	MOST_RETRY_STEPS = 8
};

size_t watching_covered(const struct slots *slots)
{
	return slots->watch_count ? slots->watches[slots->watch_count - 1].index + 1 : 0;
}

// Each read interrupts a running thread. One that is asleep may not be looked at again.
static bool has_tripped(struct call_watch *watch, const struct observation *seen)
{
	if (!seen->call && seen->now_us - watch->armed_us > LONG_SILENT_US &&
	    seen->now_us - watch->read_us < SILENT_READ_US)
		return false;
	watch->read_us = seen->now_us;
	return event_tripped(watch->tripwire);
}

static size_t drop_ended(struct slots *slots, struct lasting *lasting, struct observation *seen,
			 size_t kept)
{
	for (size_t position = 0; position < slots->watch_count; position++) {
		const struct call_watch watch = slots->watches[position];
		if (watch.index < kept && !has_tripped(&slots->watches[position], seen))
			continue;
		if (watch.index < kept) {
			lasting_restart(lasting, seen, watch.index);
			struct lasting_call *call = &lasting->calls.items[watch.index];
			call->recurred_us = seen->now_us;
			call->recurrences = MIN(call->recurrences + 1, MOST_RETRY_STEPS);
			kept = watch.index;
		}
		while (slots->watch_count > position)
			slots_unwatch(slots, position);
	}
	return kept;
}

size_t watching_check(struct slots *slots, struct lasting *lasting, struct observation *seen,
		      size_t kept)
{
	kept = drop_ended(slots, lasting, seen, kept);
	size_t covered = watching_covered(slots);
	int64_t armed_us = covered ? slots->watches[slots->watch_count - 1].armed_us : 0;
	bool recurs = false;
	for (size_t i = 0; i < lasting->calls.count; i++) {
		struct lasting_call *call = &lasting->calls.items[i];
		if (i < covered) {
			call->observed_us = call->observed_us ? call->observed_us : armed_us;
			if (seen->now_us - call->observed_us > FORGIVEN_US)
				call->recurred_us = 0;
			continue;
		}
		// Equal samples say nothing for a call that is known to recur, or for those inside
		// it.
		recurs |= call->recurred_us != 0;
		if (recurs)
			call->since_us = seen->now_us;
		// A sleeper's calls all last until it is next seen to have run.
		call->observed_us = seen->call ? seen->now_us : 0;
	}
	return kept;
}

// Looks at the neighbours first, where a recursion would be.
static bool is_recursive(const struct lasting *lasting, size_t index)
{
	const struct lasting_call *calls = lasting->calls.items;
	for (size_t away = 1; away < lasting->calls.count; away++)
		if ((away <= index &&
		     calls[index - away].return_address == calls[index].return_address) ||
		    (index + away < lasting->calls.count &&
		     calls[index + away].return_address == calls[index].return_address))
			return true;
	return false;
}

// A signal handler has no call instruction, but it cannot run again without passing its start.
static uint64_t function_start(const struct space *space, uint64_t pc)
{
	const struct mapping *mapping = space_find(space, pc);
	uint64_t start, end;
	if (!mapping || !mapping->module->code ||
	    !code_function(mapping->module->code, pc - mapping->bias, &start, &end))
		return 0;
	return start + mapping->bias;
}

static bool returns_from_signal(const struct space *space, uint64_t return_address)
{
	const struct mapping *mapping = space_find(space, return_address - 1);
	return mapping && mapping->module->code &&
	       code_site(mapping->module->code, return_address - 1 - mapping->bias)
		       ->is_signal_frame;
}

// The watch goes on the call and not on its return address, which longjmp and exceptions skip.
static uint64_t watch_address(struct lasting *lasting, const struct observation *seen, size_t index)
{
	struct lasting_call *call = &lasting->calls.items[index];
	if (!call->examined && call->called && !is_recursive(lasting, index))
		call->watch_address = returns_from_signal(seen->space, call->return_address)
					      ? function_start(seen->space, call->pc)
					      : calls_address(seen->space, call->return_address);
	call->examined = true;
	return call->watch_address;
}

// The call in [low, high) to watch next: the nearest to `aim` that can be. `high` if there is none.
static size_t nearest_watchable(struct lasting *lasting, const struct observation *seen, size_t low,
				size_t aim, size_t high)
{
	for (size_t i = aim; i < high; i++)
		if (watch_address(lasting, seen, i))
			return i;
	for (size_t i = aim; i-- > low;)
		if (watch_address(lasting, seen, i))
			return i;
	return high;
}

static bool choose(struct lasting *lasting, const struct observation *seen, size_t low, size_t *out)
{
	const struct lasting_call *calls = lasting->calls.items;
	size_t high = low;
	while (high < lasting->calls.count && !calls[high].recurred_us &&
	       seen->now_us - calls[high].since_us >= SUSPECT_AFTER_US)
		high++;
	int64_t recurred_us = high < lasting->calls.count ? calls[high].recurred_us : 0;
	// The innermost is usually right. Once that has proved wrong, bisect.
	size_t aim = high == low ? low : recurred_us ? (low + high) / 2 : high - 1;
	*out = nearest_watchable(lasting, seen, low, aim, high);
	// Thousands of threads may wake every second for months, so those are asked less and less
	// often.
	int64_t retry_us = seen->call && recurred_us ? calls[high].recurrences * RETRY_SLEEPING_US
						     : RETRY_RUNNING_US;
	return *out < high || (recurred_us && seen->now_us - recurred_us >= retry_us);
}

// Worth keeping are the innermost watch, and the innermost on a call that has never recurred, to
// fall back on. Returns the position of another, or the count.
static size_t spare_watch(const struct slots *slots, const struct lasting *lasting)
{
	size_t anchor = 0;
	for (size_t position = 0; position < slots->watch_count; position++)
		if (!lasting->calls.items[slots->watches[position].index].recurred_us)
			anchor = position;
	for (size_t position = 0; position + 1 < slots->watch_count; position++)
		if (position != anchor)
			return position;
	return slots->watch_count;
}

void watching_search(struct slots *slots, struct lasting *lasting, struct observation *seen,
		     size_t unsuspected)
{
	// Each armed watch adds to the cost of the thread's context switches.
	while (slots->watch_count && slots->watches[0].index < unsuspected)
		slots_unwatch(slots, 0);
	size_t index, spare = spare_watch(slots, lasting);
	bool wanted = slots_usable(slots, seen) &&
		      choose(lasting, seen, MAX(watching_covered(slots), unsuspected), &index);
	if (spare < slots->watch_count &&
	    (slots_full(slots) || seen->now_us - slots->watches[spare + 1].armed_us > SETTLED_US))
		slots_unwatch(slots, spare);
	if (!wanted)
		return;
	if (slots_full(slots))
		slots_unprobe(slots);
	slots_watch(slots, seen, index, lasting->calls.items[index].watch_address);
}
