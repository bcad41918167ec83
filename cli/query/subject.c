#include "cli/query/subject.h"
#include "cli/query/slack.h"

void subject_clear(struct subject *subject)
{
	free(subject->facts.calls.items);
	free(subject->facts.homes.items);
	free(subject->ends.items);
	free(subject->variables.items);
}

void subjects_clear(struct subjects *subjects)
{
	FOR_EACH(subject, subjects)
		subject_clear(subject);
	free(subjects->items);
	*subjects = (struct subjects){ 0 };
}

bool subject_is_just_met(const struct subject *subject)
{
	return !subject->is_burst && subject->at_us - subject->facts.wait.met_us < OTHER_ENDS_US;
}

bool subject_is_housekeeping(const struct subject *subject)
{
	// A task that is in a system call counts as running.
	if (subject->wait.activity != ACTIVITY_IDLE && !subject->task.carrier_tid)
		return false;
	for (size_t i = 0; i < subject->stack->depth; i++)
		if (subject->stack->frames[i]->function->marks.background)
			return true;
	return false;
}

bool subject_shows_progress(const struct subject *subject)
{
	bool is_ageless = subject->task.noun && !subject->task.observed_us &&
			  subject->wait.activity == ACTIVITY_IDLE;
	return !is_ageless && !subject_is_housekeeping(subject);
}

// The mark at the end of a cut stack is pmp's own, and pmpd did not count it.
static bool counts(const struct stack *stack, size_t index)
{
	const struct frame *frame = stack->frames[index];
	return !frame->inlined &&
	       (index + 1 < stack->depth || frame->function->kind != FUNCTION_CUT);
}

size_t stack_index_at_depth(const struct stack *stack, size_t depth)
{
	size_t found = stack->depth - 1;
	for (size_t index = stack->depth; index-- && depth;) {
		if (counts(stack, index)) {
			found = index;
			depth--;
		}
	}
	return found;
}

size_t stack_depth_of(const struct stack *stack, size_t index)
{
	size_t depth = 0;
	for (; index < stack->depth; index++)
		depth += counts(stack, index);
	return depth;
}
