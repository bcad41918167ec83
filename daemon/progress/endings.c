// How long each call and wait took, once a look shows that it is over.
//
// It began after the last moment at which the thread was known to be elsewhere, and ended before
// the look that no longer shows it. So the bound is true, though equal calls in a row may count as
// one long one, and most of those that are shorter than a tick are never seen. The facts' own times
// will not do: they are lower bounds, and start afresh whenever there is a doubt.
#include "daemon/progress/step.h"

static struct length length_of(const struct beginning *beginning, int64_t now_us)
{
	return (struct length){ now_us - beginning->seen_us, now_us - beginning->after_us };
}

static void end_calls(struct endings *endings, size_t kept, int64_t now_us, struct durations *out)
{
	const struct stack *stack = endings->stack;
	for (size_t i = kept; out && i < endings->calls.count && i + 2 <= stack->depth; i++) {
		const struct place *place = &stack->places[stack->depth - (i + 2)];
		if (endings->calls.items[i].after_us && place->module)
			durations_add_call(out, place, length_of(&endings->calls.items[i], now_us));
	}
	endings->calls.count = MIN(endings->calls.count, kept);
}

static void end_wait(struct endings *endings, int64_t now_us, struct durations *out)
{
	if (out && endings->waited && endings->waited->depth && endings->wait.after_us)
		durations_add_wait(out, endings->waited, length_of(&endings->wait, now_us));
	stack_unref(TAKE(endings->waited));
}

void endings_update(struct endings *endings, const struct open_calls *calls,
		    const struct wait_fact *wait, const struct observation *seen, int64_t after_us,
		    struct durations *out)
{
	struct beginning now = { endings->after_gap ? 0 : after_us, seen->now_us };
	endings->after_gap = false;
	bool is_new_wait = wait->stack && !wait->wakes && wait->observed_us == seen->now_us;
	if (!wait->stack || is_new_wait)
		end_wait(endings, seen->now_us, out);
	if (is_new_wait) {
		endings->waited = stack_ref(wait->stack);
		endings->wait = now;
	}

	// If nothing is left of a stack, it was cut short or is another coroutine's: its calls may
	// go on, and those that show in its place may be old.
	bool is_other_stack = !endings->kept && endings->calls.count;
	end_calls(endings, endings->kept, seen->now_us, is_other_stack ? NULL : out);
	if (is_other_stack || endings->missed_calls)
		now.after_us = 0;
	endings->missed_calls = calls->stack != seen->stack;
	if (!endings->calls.items) { // A sleeper never needs more, and there may be thousands.
		endings->calls.capacity = calls->all.count;
		endings->calls.items = xcalloc(calls->all.count + 1, sizeof now);
	}
	while (endings->calls.count < calls->all.count)
		PUSH(&endings->calls, now);
	stack_unref(endings->stack);
	endings->stack = calls->stack ? stack_ref(calls->stack) : NULL;
}

void endings_note_gap(struct endings *endings)
{
	FOR_EACH(call, &endings->calls)
		call->after_us = 0;
	endings->wait.after_us = 0;
	endings->after_gap = true;
}

void endings_finish(struct endings *endings, int64_t now_us, struct durations *out)
{
	end_wait(endings, now_us, out);
	end_calls(endings, 0, now_us, out);
	stack_unref(endings->stack);
	free(endings->calls.items);
	*endings = (struct endings){ 0 };
}
