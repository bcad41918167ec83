#include "cli/query/loop.h"
#include "common/text.h"

// Whether the outermost `count` frames are the same call. The profile has a catalog of its own, so
// frames are compared by what they say.
static bool is_same_call(const struct stack *a, const struct stack *b, size_t count)
{
	if (a->depth < count)
		return false;
	// The frames that were inlined in one another have one address, which moves with the loop.
	size_t host = count;
	while (host > 1 && b->frames[b->depth - host]->inlined)
		host--;
	for (size_t i = 1; i < host; i++)
		if (a->frames[a->depth - i]->address != b->frames[b->depth - i]->address)
			return false;
	return text_equal(a->frames[a->depth - count]->function->name,
			  b->frames[b->depth - count]->function->name);
}

// The window may take in a moment of what went before the loop.
enum {
	STRAY_PARTS = 50
};

size_t loop_holder(const struct profile *profile, const struct thread *thread,
		   const struct stack *stack, size_t index)
{
	size_t holder = index;
	for (size_t inner = index; inner-- && stack->frames[inner]->inlined;) {
		const struct function *function = stack->frames[inner]->function;
		double all_us = 0, outside_us = 0;
		FOR_EACH(sample, &profile->samples) {
			const struct stack *seen = sample->stack;
			size_t outer = stack->depth - inner;
			if (sample->thread->id != thread->id ||
			    !is_same_call(seen, stack, stack->depth - index))
				continue;
			all_us += sample->weight_us;
			if (seen->depth < outer ||
			    !text_equal(seen->frames[seen->depth - outer]->function->name,
					function->name))
				outside_us += sample->weight_us;
		}
		if (outside_us * STRAY_PARTS >= all_us)
			break;
		holder = function->marks.runtime ? holder : inner;
	}
	return holder;
}

struct loop loop_find(const struct profile *profile, struct catalog *catalog,
		      const struct thread *thread, const struct stack *stack, size_t index)
{
	struct loop loop = { 0 };
	const char *file = stack->frames[index]->file;
	size_t outer = stack->depth - index;
	FOR_EACH(sample, &profile->samples) {
		if (sample->thread->id != thread->id || !is_same_call(sample->stack, stack, outer))
			continue;
		size_t at = sample->stack->depth - outer;
		const struct frame *frame = sample->stack->frames[at];
		if (file && frame->line && text_equal(frame->file, file)) {
			loop.first_line =
				MIN(loop.first_line ? loop.first_line : frame->line, frame->line);
			loop.last_line = MAX(loop.last_line, frame->line);
		}
		const struct function *callee = at ? sample->stack->frames[at - 1]->function : NULL;
		if (!callee || callee->kind == FUNCTION_CUT)
			continue;
		const char *name = catalog_text(catalog, callee->name);
		size_t position = 0;
		while (position < loop.callee_count && loop.callees[position] != name)
			position++;
		if (position == ARRAY_SIZE(loop.callees))
			loop.has_more_callees = true;
		else if (position == loop.callee_count)
			loop.callees[loop.callee_count++] = name;
	}
	return loop;
}
