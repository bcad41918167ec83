#include "cli/verdict/blame.h"

// The author of an interpreted program wants their own function, not the interpreter's.
size_t blame_call(const struct call_fact *call)
{
	size_t native = stack_index_at_depth(call->stack, call->depth), index = native;
	while (index + 1 < call->stack->depth &&
	       call->stack->frames[index]->function->marks.runtime)
		index++;
	const struct frame *own = call->stack->frames[index];
	if (frame_is_interpreted(own) && !own->function->marks.runtime)
		return index;
	// With none of theirs outside it, it is a loop that their callbacks keep going.
	for (index = native; call->stack->frames[native]->function->marks.runtime && index--;) {
		const struct frame *callback = call->stack->frames[index];
		if (frame_is_interpreted(callback) && !callback->function->marks.runtime)
			return index;
	}
	// A library's function may have the user's inlined in it, as with a parallel loop's body.
	index = native;
	while (index && call->stack->frames[index]->function->marks.runtime &&
	       call->stack->frames[index - 1]->inlined)
		index--;
	return call->stack->frames[index]->function->marks.runtime ? native : index;
}

// The sleep may be in a helper, which returns in every round.
size_t blame_pause(const struct stack *pause, const struct call_fact *lasting)
{
	size_t own = stack_own_index(pause);
	if (!lasting || lasting->depth >= stack_depth_of(pause, own))
		return own;
	size_t index = stack_index_at_depth(pause, lasting->depth);
	while (index > own && pause->frames[index - 1]->inlined)
		index--;
	return pause->frames[index]->function->marks.runtime ? own : index;
}

// A closure, such as the body of a loop, is a part of the function outside it.
static size_t owner_of(const struct stack *stack, size_t index)
{
	if (!stack->frames[index]->function->marks.entry)
		return index;
	for (size_t i = index + 1; i < stack->depth; i++) {
		const struct function *function = stack->frames[i]->function;
		if (function->marks.worker || function->marks.job)
			break;
		if (function->kind != FUNCTION_CUT && !function->marks.runtime &&
		    !function->marks.entry)
			return i;
	}
	return index;
}

bool blame_is_entry(const struct stack *stack, size_t index)
{
	return stack->frames[owner_of(stack, index)]->function->marks.entry;
}

size_t blame_count_callers(const struct stack *stack, size_t index)
{
	size_t count = 0;
	index = owner_of(stack, index);
	while (++index < stack->depth) {
		const struct function *function = stack->frames[index]->function;
		count += function->kind != FUNCTION_CUT && !function->marks.runtime &&
			 !function->marks.entry;
		count += function->marks.worker ||
			 function->marks.job; // A pool's task is meant to end.
	}
	return count;
}

bool blame_is_thread_body(const struct subject *subject, const struct stack *stack, size_t index)
{
	const struct thread *thread = subject->thread;
	// A runtime may start the program on a thread of its own.
	return thread->tid != thread->process->pid && !text_equal(thread->name, "main") &&
	       !blame_count_callers(stack, index);
}
