#include "daemon/runtimes/python/frames.h"
#include "common/clock.h"
#include "common/hash.h"
#include <sys/param.h>

enum {
	CALLS_WITH_VALUES = 2,
	// Code is seldom freed under a caller, and checking it all would be costly.
	CALLS_ALWAYS_CHECKED = 6,
};

static uint64_t hash_value(struct heap *heap, struct chain *chain, uint64_t object, size_t index,
			   bool may_count)
{
	int64_t integer;
	if (object_is(heap, object, heap->types.real))
		return object_field(heap, object, OBJECT_SIZE);
	if (!object_integer(heap, object, &integer))
		return object;
	if (may_count) {
		chain->integers[index] = integer;
		chain->is_integer |= 1U << index;
	}
	return (uint64_t)integer;
}

static uint64_t read_locals(struct heap *heap, struct chain *chain, uint64_t frame,
			    const struct python_function *function)
{
	uint64_t locals[CHAIN_INTEGERS];
	size_t count = MIN(function->local_count, CHAIN_INTEGERS);
	if (!remote_read(heap->remote, frame + heap->layout.frame.locals, locals,
			 count * sizeof *locals))
		return 0;
	for (size_t i = 0; i < count && chain->calls.count < CALLS_WITH_VALUES; i++) {
		bool may_count = !chain->calls.count && i >= function->argument_count;
		uint64_t object = locals[i] & ~(uint64_t)REFERENCE_TAGS;
		chain->values_hash = hash_word(chain->values_hash,
					       hash_value(heap, chain, object, i, may_count));
	}
	chain->values_hash |= 1;
	heap->remote->failed = false; // A variable that has just been freed costs no frame.
	return hash_bytes(0, locals, count * sizeof *locals);
}

int64_t python_frame_offset(struct heap *heap, uint64_t frame, uint64_t code)
{
	const struct python_layout *layout = &heap->layout;
	uint64_t at = frame + layout->frame.instruction;
	uint64_t copy = layout->frame.copy_index
				? remote_uint(heap->remote, frame + layout->frame.copy_index, 4)
				: 0;
	if (copy) {
		uint64_t copies = heap_word(heap, code + layout->code.copies); // After their count.
		return (int64_t)(heap_word(heap, at) -
				 heap_word(heap, copies + (1 + copy) * sizeof copy));
	}
	if (layout->code.bytecode)
		return (int64_t)(heap_word(heap, at) - code - layout->code.bytecode);
	int64_t index = (int32_t)remote_uint(heap->remote, at, 4);
	return layout->minor == 9 ? index : 2 * index;
}

static bool read_call(struct chain *chain, struct python *python, uint64_t frame, int64_t now_us)
{
	struct heap *heap = &python->heap;
	const struct python_layout *layout = &heap->layout;
	struct interpreted_call call = {
		.address = frame,
		.code = heap_word(heap, frame + layout->frame.code) & ~(uint64_t)REFERENCE_TAGS,
		.is_entry = layout->frame.is_entry
				    ? remote_uint(heap->remote, frame + layout->frame.is_entry, 1)
				    : !layout->frame.owner,
	};
	// From 3.14 a frame loses its code as it returns. What was inside it has returned too.
	if (!call.code && !heap->remote->failed) {
		chain_keep_outermost(chain, 0);
		return true;
	}
	call.offset = python_frame_offset(heap, frame, call.code);
	int64_t since_us = now_us - (chain->calls.count < CALLS_ALWAYS_CHECKED ? 0 : SECOND_US);
	struct python_function *function =
		functions_find(&python->functions, heap, call.code, since_us, now_us);
	// A frame that has not started points just before its code.
	if (!function || heap->remote->failed || call.offset < -2 || call.offset > function->size)
		return false;
	if (function->is_shim)
		return true;
	call.locals_hash = read_locals(heap, chain, frame, function);
	call.label = label_ref(functions_label(function, layout->minor, call.offset));
	PUSH(&chain->calls, call);
	return true;
}

bool python_read_frames(struct python *python, uint64_t frame, int64_t now_us, struct chain *chain)
{
	struct heap *heap = &python->heap;
	size_t owner = heap->layout.frame.owner;
	for (size_t left = chain->skim ? CHAIN_SKIMMED : CHAIN_LONGEST; frame && left; left--) {
		uint64_t previous = heap_word(heap, frame + heap->layout.frame.previous);
		if (frame % sizeof frame || previous == frame || heap->remote->failed)
			return false;
		bool marks_entry =
			owner && remote_uint(heap->remote, frame + owner, 1) >= OWNED_BY_C;
		if (marks_entry && chain->calls.count)
			chain->calls.items[chain->calls.count - 1].is_entry = true;
		if (!marks_entry && !chain->skim && !read_call(chain, python, frame, now_us))
			return false;
		frame = previous;
	}
	chain->cut = frame;
	return true;
}
