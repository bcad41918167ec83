// A scheduler may move a task that never waits from thread to thread, so that no thread's own facts
// show it. So they are kept for the task too, from its readings alone: which of its calls have been
// on every stack, and whether its registers recur.
#include "daemon/runtimes/carriers.h"
#include "common/clock.h"
#include <sys/param.h>

enum {
	KEPT_DEPTH = TASK_MEASURED_DEPTH,
	KEPT_BYTES = 4096,
	SPILL_BYTES = 72, // A function may keep its arguments in this much of its caller's frame.
	KEPT_STATES = 32,
};

struct computation {
	int64_t checked_us;
	// Outermost first: where each call was made from, and since when.
	uint64_t callers[KEPT_DEPTH];
	int64_t starts_us[KEPT_DEPTH];
	size_t depth;
	uint8_t outer[KEPT_BYTES]; // The end of its stack.
	uint64_t states[KEPT_STATES];
	bool has_moved; // Until then, its thread's facts say more.
	pid_t tid;
	int64_t io_bytes;
};

bool carriers_are_needed(const struct task_list *list)
{
	MAP_EACH(struct listed_group, group, &list->groups)
		if (group->carrier || group->awaited_thread)
			return true;
	return false;
}

// The thread may have taken up the task since it was captured.
static bool shows_task(const struct carrier *carrier, const struct listed_group *group)
{
	uint64_t sp = carrier->outermost_sp;
	return carrier->stack->depth &&
	       (!group->stack_end || (sp >= group->stack_start && sp <= group->stack_end));
}

// How many bytes at the end of the stack are as they were at the last reading.
static size_t compare_outer(struct computation *past, const struct listed_group *group,
			    struct target *target)
{
	uint8_t now[KEPT_BYTES] = { 0 };
	size_t size = MIN(group->stack_end - group->stack_start, KEPT_BYTES), same = 0;
	target_read(target, group->stack_end - size, now + KEPT_BYTES - size, size);
	while (same < KEPT_BYTES &&
	       now[KEPT_BYTES - 1 - same] == past->outer[KEPT_BYTES - 1 - same])
		same++;
	memcpy(past->outer, now, sizeof now);
	return same == KEPT_BYTES ? SIZE_MAX / 2 : same;
}

// While a call lasts its callers' frames stand still, which tells one request from the next.
static void follow_calls(struct computation *past, struct listed_group *group,
			 struct target *target)
{
	struct task_group *facts = &group->facts;
	size_t still = compare_outer(past, group, target);
	const struct stack *stack = facts->stack;
	size_t depth = MIN(stack->depth, KEPT_DEPTH);
	for (size_t i = 0; i < depth; i++) {
		uint64_t caller = i ? stack->places[stack->depth - i].address : 0;
		if (i < past->depth && past->callers[i] == caller &&
		    (!i || group->heights[i - 1] <= still + SPILL_BYTES))
			continue;
		past->depth = i;
		past->callers[i] = caller;
		past->starts_us[i] = facts->checked_us;
	}
	past->depth = depth;
	// The deepest that has lasted for much of the time is the one to blame.
	int64_t lasting_us = MIN((facts->checked_us - past->starts_us[0]) / 2, 10 * SECOND_US);
	while (depth > 1 && facts->checked_us - past->starts_us[depth - 1] < lasting_us)
		depth--;
	facts->call_depth = past->has_moved ? (int64_t)depth : 0;
	facts->start_us = past->starts_us[depth - 1];
}

// `carrier` is NULL if the task is on none, or its capture is of something else.
static void follow_computation(struct listed_group *group, struct target *target,
			       const struct carrier *carrier)
{
	struct task_group *facts = &group->facts;
	struct computation *past = group->computation =
		group->computation ?: NEW(struct computation);
	bool is_known = false;
	for (size_t i = 0; carrier && carrier->registers_hash && i < KEPT_STATES; i++)
		is_known |= past->states[i] == carrier->registers_hash;
	if (!facts->quiet_us ||
	    (carrier && carrier->tid == past->tid && carrier->io_bytes != past->io_bytes))
		facts->quiet_us = facts->checked_us;
	if (carrier && carrier->is_asleep)
		past->depth = 0;
	past->has_moved |= !group->carrier || (past->tid && facts->carrier_tid != past->tid);
	past->tid = carrier ? carrier->tid : 0;
	past->io_bytes = carrier ? carrier->io_bytes : 0;
	if (carrier && carrier->registers_hash && past->checked_us != facts->checked_us) {
		past->states[facts->tests++ % KEPT_STATES] = carrier->registers_hash;
		facts->matches += is_known;
	}
	past->checked_us = facts->checked_us;
	if (!facts->stack->cut)
		follow_calls(past, group, target);
}

void carriers_apply(struct task_list *list, struct target *target, const struct map *carriers)
{
	MAP_EACH(struct listed_group, group, &list->groups) {
		const struct carrier *awaited = MAP_FIND(carriers, group->awaited_thread);
		const struct carrier *carrier = MAP_FIND(carriers, group->carrier);
		group->facts.awaited_tid = awaited && group->awaited_thread ? awaited->tid : 0;
		group->facts.carrier_tid = carrier && group->carrier ? carrier->tid : 0;
		if (!group->is_computing)
			continue;
		if (!group->facts.carrier_tid || !shows_task(carrier, group))
			carrier = NULL;
		if (carrier) {
			stack_unref(group->facts.stack);
			group->facts.stack = stack_ref(carrier->stack);
			listed_group_measure(group, carrier->frames ?: &(struct frames){ 0 },
					     group->stack_end);
		}
		follow_computation(group, target, carrier);
	}
}
