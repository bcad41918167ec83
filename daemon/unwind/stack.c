#include "daemon/unwind/stack.h"
#include "common/alloc.h"
#include "common/hash.h"

struct stack *stack_new(const struct place *places, size_t depth, bool cut)
{
	struct stack *stack = xmalloc(sizeof *stack + depth * sizeof *places);
	*stack = (struct stack){ .references = 1, .hash = cut, .cut = cut, .depth = depth };
	for (size_t i = 0; i < depth; i++) {
		const struct place *place = &places[i];
		stack->places[i] = *place;
		if (place->module)
			stack->hash = hash_word(stack->hash, module_ref(place->module)->hash);
		if (place->label)
			label_ref(place->label);
		stack->hash = hash_word(stack->hash, place->address);
	}
	return stack;
}

struct stack *stack_ref(const struct stack *shared)
{
	struct stack *stack = (struct stack *)shared; // Only its count ever changes.
	stack->references++;
	return stack;
}

void stack_unref(const struct stack *shared)
{
	struct stack *stack = (struct stack *)shared;
	if (!stack || --stack->references)
		return;
	for (size_t i = 0; i < stack->depth; i++) {
		module_unref(stack->places[i].module);
		label_unref(stack->places[i].label);
	}
	free(stack);
}

struct label *label_new(const char *function, const char *file, int line)
{
	struct label *label = NEW(struct label);
	label->references = 1;
	// sqlite's integers are signed.
	label->hash = hash_word(hash_text(hash_text(0, function), file), line) >> 1;
	label->function = xstrdup(function);
	label->file = xstrdup(file);
	label->line = line;
	return label;
}

struct label *label_ref(struct label *label)
{
	label->references++;
	return label;
}

void label_unref(struct label *label)
{
	if (!label || --label->references)
		return;
	free(label->function);
	free(label->file);
	free(label);
}
