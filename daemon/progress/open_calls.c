// The calls on a thread's stack that no sample has contradicted, and since when.
#include "daemon/progress/step.h"
#include <string.h>

// Goes through an observation's frames from the outermost, as calls.
struct reader {
	const struct frame *first, *frame;
	const struct frame *native; // The nearest outside that is not interpreted.
};

static struct reader start_reading(const struct observation *seen)
{
	const struct frame *outermost = seen->frames + seen->frame_count - 1;
	return (struct reader){ seen->frames, outermost, outermost };
}

static bool read_call(struct reader *reader, struct open_call *out)
{
	if (reader->frame == reader->first || !reader->frame[-1].place.module)
		return false;
	const struct frame *frame = --reader->frame, *caller = frame + 1;
	if (frame->token) {
		*out = (struct open_call){ reader->native->sp, frame->token,
					   .unwatchable = !frame->shares_return || !caller->fp };
		if (!out->unwatchable) {
			out->shared_return = caller->pc;
			out->caller_fp = caller->fp;
		}
		return true;
	}
	reader->native = frame;
	*out = (struct open_call){ caller->sp, caller->pc, frame->return_slot,
				   .pc = frame->pc - !frame->interrupted,
				   .unwatchable = caller->interrupted };
	return true;
}

static bool is_same(const struct open_call *a, const struct open_call *b)
{
	return a->cfa == b->cfa && a->return_address == b->return_address;
}

// A call that began with the thread's sleep is no episode apart from that sleep's.
static void end_from(const struct open_calls *calls, struct look *look, size_t index)
{
	if (index < calls->all.count &&
	    (!look->last->asleep || calls->all.items[index].since_us < look->last->at_us))
		look_ends(look, calls->all.items[index].since_us);
}

// The index of the outermost call that the look shows, or the count if it is none of ours.
static size_t align(const struct open_calls *calls, const struct observation *seen)
{
	struct reader reader = start_reading(seen);
	struct open_call outermost;
	size_t index = 0;
	if (!read_call(&reader, &outermost))
		return calls->all.count;
	while (index < calls->all.count && !is_same(&calls->all.items[index], &outermost))
		index++;
	return index;
}

// Without frames to compare, only SP and the copied bytes can show that a call has ended.
static size_t count_uncontradicted(const struct open_calls *calls, const struct observation *seen)
{
	size_t count = 0;
	FOR_EACH(call, &calls->all) {
		if (seen->sp > (call->return_slot ? call->return_slot : call->cfa))
			break;
		uint64_t offset = call->return_slot - seen->sp, saved = call->return_address;
		if (call->return_slot && offset < seen->stack_copy_size &&
		    sizeof saved <= seen->stack_copy_size - offset)
			memcpy(&saved, seen->stack_copy + offset, sizeof saved);
		if (saved != call->return_address && arch_strip(saved) != call->return_address)
			break;
		count++;
	}
	return count;
}

static size_t compare_from(struct open_calls *calls, struct look *look, size_t start)
{
	const struct observation *seen = look->seen;
	struct reader reader = start_reading(seen);
	struct open_call call;
	size_t kept = start;
	bool more;
	while ((more = read_call(&reader, &call)) && kept < calls->all.count &&
	       is_same(&calls->all.items[kept], &call))
		calls->all.items[kept++].pc = call.pc;
	end_from(calls, look, kept);
	calls->all.count = kept;
	if (start)
		return kept; // This stack lacks the outer calls, so depths in it would mislead.
	if (!calls->all.items) { // A sleeper never needs more, and there may be thousands.
		calls->all.capacity = seen->frame_count;
		calls->all.items = xcalloc(seen->frame_count + 1, sizeof call);
	}
	for (; more; more = read_call(&reader, &call)) {
		// Every callback from native code enters a runtime by the same instruction.
		struct open_call *outer = calls->all.items + calls->all.count - !!calls->all.count;
		if (!call.pc && calls->all.count && outer->pc && !reader.native->never_nests)
			outer->unwatchable = true;
		call.seen_us = call.since_us = look->now_us;
		PUSH(&calls->all, call);
	}
	stack_unref(calls->stack);
	calls->stack = stack_ref(seen->stack);
	calls->frames = (int64_t)(seen->stack->depth + seen->left_out);
	if (!kept)
		calls->first_frames = calls->frames;
	return kept;
}

size_t open_calls_update(struct open_calls *calls, struct look *look)
{
	const struct observation *seen = look->seen;
	if (!seen->stack->depth) {
		// A thread that cannot be captured while it runs has left its last sleep long ago.
		// Its loop may well be the same, so the calls stay, but only a watch keeps their
		// age.
		if (++calls->unaligned > MOST_UNALIGNED)
			open_calls_restart(calls, look, call_watch_covered(look->breakpoints));
		return calls->all.count;
	}
	size_t start = seen->complete ? 0 : align(calls, seen);
	if (!start || start < calls->all.count) {
		calls->unaligned = 0;
		return compare_from(calls, look, start);
	}
	calls->unaligned += !seen->copy_too_short;
	size_t kept = calls->unaligned > MOST_UNALIGNED ? 0 : count_uncontradicted(calls, seen);
	end_from(calls, look, kept);
	calls->all.count = kept;
	return kept ? kept : compare_from(calls, look, 0);
}

void open_calls_restart(struct open_calls *calls, struct look *look, size_t index)
{
	end_from(calls, look, index);
	for (size_t i = index; i < calls->all.count; i++) {
		calls->all.items[i].since_us = look->now_us;
		calls->all.items[i].observed_us = 0;
	}
}

size_t open_calls_shared_depth(const struct stack *a, const struct stack *b)
{
	size_t most = MIN(a->depth, b->depth), equal = 0;
	while (equal < most &&
	       a->places[a->depth - 1 - equal].address == b->places[b->depth - 1 - equal].address)
		equal++;
	// The first frame that differs is still the same call, further along in its function.
	return MIN(equal + 1, most);
}

void open_calls_resume(struct open_calls *calls, const struct stack *stack, size_t depth,
		       int64_t start_us)
{
	depth = calls->stack ? MIN(depth, open_calls_shared_depth(calls->stack, stack)) : 0;
	for (size_t i = 0; i + 2 <= depth && i < calls->all.count; i++)
		calls->all.items[i].since_us = MIN(calls->all.items[i].since_us, start_us);
}

// The innermost of several calls with the same times speaks for them all. In a recursion that grows
// each call has its own, so only those that are half as old again as the one before are reported.
void open_calls_report(const struct open_calls *calls, int64_t latest_us, struct facts *out)
{
	const struct open_call *inner = NULL;
	for (size_t i = calls->all.count; i--;) {
		const struct open_call *call = &calls->all.items[i];
		if (call->since_us > latest_us)
			continue;
		if (inner && call->observed_us == inner->observed_us) {
			bool thinned = i && out->calls.count > CALLS_REPORTED_SINGLY;
			int64_t age_us = latest_us - call->since_us;
			int64_t inner_age_us = latest_us - inner->since_us;
			if (age_us == inner_age_us || (thinned && 2 * age_us < 3 * inner_age_us))
				continue;
		}
		PUSH(&out->calls, (struct call_fact){ call->since_us, call->observed_us,
						      calls->stack, MIN(i + 2, calls->stack->depth),
						      calls->frames, calls->first_frames });
		inner = call;
	}
}
