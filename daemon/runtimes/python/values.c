// A frame that is making a call does not say how high its stack is, and what lies above the top
// looks as good as what lies below. But the interpreter must know what to keep if an exception
// comes, and that takes in the `__exit__` of each `with` block that has been entered, and of no
// other.
#include "daemon/runtimes/python/values.h"
#include "common/hash.h"
#include "common/text.h"
#include "daemon/runtimes/python/frames.h"
#include <fnmatch.h>
#include <sys/param.h>

enum {
	WORD = 8,
	MOST_VALUES = 256,
	HASHED_LOCALS = 16,
	BLOCK_SIZE = 12,
	BLOCK_LEVEL = 8,
	STACK_TOP_3_9 = 72,
	STACK_DEPTH_3_10 = 80,
};

struct handler {
	uint64_t target, depth;
};

// Six bits at a time, highest first, with the seventh saying that more follow.
static uint64_t next_number(const uint8_t **at, const uint8_t *end)
{
	uint64_t value = 0;
	for (bool more = true; more && *at < end; ++*at) {
		value = value << 6 | (**at & 63);
		more = **at & 64;
	}
	return value;
}

// All zero if the instruction has none.
static struct handler find_handler(const struct python_function *function, uint64_t instruction)
{
	const uint8_t *at = function->handlers, *end = at + function->handlers_size;
	while (at < end) {
		uint64_t start = next_number(&at, end);
		uint64_t size = next_number(&at, end);
		uint64_t target = next_number(&at, end);
		uint64_t depth = next_number(&at, end) >> 1;
		if (instruction - start < size)
			return (struct handler){ target, depth };
	}
	return (struct handler){ 0 };
}

static size_t count_guarded(struct heap *heap, uint64_t frame,
			    const struct python_function *function, int64_t offset)
{
	const struct python_layout *layout = &heap->layout;
	if (layout->frame.blocks) {
		uint64_t count = remote_uint(heap->remote, frame + layout->frame.block_count, 4);
		uint64_t last = frame + layout->frame.blocks + (count - 1) * BLOCK_SIZE;
		return count ? remote_uint(heap->remote, last + BLOCK_LEVEL, 4) : 0;
	}
	if (!function->handlers || !remote_charge(heap->remote, function->handlers_size / 4))
		return 0;
	// An `await` has a handler of its own, which keeps a manager that is still being entered.
	// That handler's code is under the blocks around it.
	struct handler inner = find_handler(function, (uint64_t)(offset / 2));
	size_t around = inner.depth ? find_handler(function, inner.target).depth : 0;
	return MIN(inner.depth, around);
}

bool values_add_frame(struct python *python, uint64_t frame, int64_t now_us,
		      struct still_frames *out)
{
	struct heap *heap = &python->heap;
	const struct python_layout *layout = &heap->layout;
	uint64_t code = heap_word(heap, frame + layout->frame.code) & ~(uint64_t)REFERENCE_TAGS;
	struct python_function *function =
		functions_find(&python->functions, heap, code, now_us, now_us);
	int64_t offset = python_frame_offset(heap, frame, code);
	if (!function || offset < -2 || offset > function->size ||
	    !remote_charge(heap->remote, function->lines_size / 4))
		return false;
	size_t stack_size = MIN(function->stack_size, MOST_VALUES);
	size_t guarded = count_guarded(heap, frame, function, offset);
	PUSH(out,
	     { frame, label_ref(functions_label(function, layout->minor, offset)),
	       function->local_count,
	       layout->code.slot_count ? frame + layout->frame.locals + WORD * function->slot_count
				       : heap_word(heap, frame + FRAME_STACK),
	       stack_size, MIN(guarded, stack_size) });
	return true;
}

bool values_add_thread(struct python *python, const struct python_state *state, int64_t now_us,
		       struct still_frames *out)
{
	struct heap *heap = &python->heap;
	size_t owner = heap->layout.frame.owner;
	uint64_t frame = python_top_frame(python, state);
	for (size_t left = CHAIN_LONGEST; frame && left; left--) {
		bool marks_entry =
			owner && remote_uint(heap->remote, frame + owner, 1) >= OWNED_BY_C;
		if (!marks_entry && !values_add_frame(python, frame, now_us, out))
			return false;
		frame = heap_word(heap, frame + heap->layout.frame.previous);
	}
	return true;
}

void values_clear(struct still_frames *frames)
{
	FOR_EACH(frame, frames)
		label_unref(frame->label);
	free(frames->items);
	*frames = (struct still_frames){ 0 };
}

bool values_frame_is(const struct still_frame *frame, const char *file, const char *glob)
{
	const struct label *label = frame->label;
	size_t length = label->file ? strlen(label->file) : 0;
	return length >= strlen(file) && text_equal(label->file + length - strlen(file), file) &&
	       fnmatch(glob, label->function, FNM_EXTMATCH) == 0;
}

static uint64_t read_reference(struct heap *heap, uint64_t address)
{
	uint64_t bits = heap_word(heap, address);
	return (bits & REFERENCE_TAGS) == REFERENCE_TAGS ? 0 : bits & ~(uint64_t)REFERENCE_TAGS;
}

uint64_t values_local(struct heap *heap, const struct still_frame *frame, size_t index)
{
	if (index >= frame->local_count)
		return 0;
	uint64_t object =
		read_reference(heap, frame->address + heap->layout.frame.locals + WORD * index);
	return object_is(heap, object, heap->types.cell) ? object_field(heap, object, OBJECT_BODY)
							 : object;
}

uint64_t values_top(struct heap *heap, const struct still_frame *frame)
{
	int minor = heap->layout.minor;
	uint64_t at = frame->address, end;
	if (minor == 9)
		end = heap_word(heap, at + STACK_TOP_3_9);
	else if (minor == 10)
		end = frame->stack + WORD * remote_uint(heap->remote, at + STACK_DEPTH_3_10, 4);
	else if (minor < 14)
		end = at + heap->layout.frame.locals +
		      WORD * remote_uint(heap->remote, at + FRAME_STACK, 4);
	else
		end = heap_word(heap, at + FRAME_STACK);
	// From 3.15 an iterator has an index or a null above it.
	uint64_t top = 0;
	for (; !top && end - frame->stack - 1 < WORD * frame->stack_size; end -= WORD)
		top = read_reference(heap, end - WORD);
	return top;
}

uint64_t values_receiver(struct heap *heap, const struct still_frame *frame, size_t index)
{
	uint64_t value = read_reference(heap, frame->stack + WORD * index);
	bool is_bound = object_is_a(heap, value, "method") ||
			object_is_a(heap, value, "builtin_function_or_method");
	if (is_bound)
		return object_field(heap, value, METHOD_SELF);
	// From 3.14 a method and its object are two values. Any other value is no manager.
	uint64_t below = index ? read_reference(heap, frame->stack + WORD * (index - 1)) : 0;
	return index >= frame->guarded || object_is_a(heap, below, "function") ||
			       object_is_a(heap, below, "method_descriptor")
		       ? value
		       : 0;
}

static uint64_t lock_under(struct heap *heap, uint64_t object)
{
	return object_is_a(heap, object, "Condition") ? object_attribute(heap, object, "_lock")
						      : object;
}

void values_note_locks(struct heap *heap, const struct still_frames *frames, const char *class,
		       uint64_t holder, struct map *holders)
{
	uint64_t released = 0; // A condition lets go of its lock while it waits.
	FOR_EACH(frame, frames) {
		if (!released && text_equal(frame->label->function, "wait"))
			released = lock_under(heap, values_local(heap, frame, 0));
		for (size_t i = 0; i < frame->guarded; i++) {
			uint64_t lock = lock_under(heap, values_receiver(heap, frame, i));
			if (lock == released || !object_is_a(heap, lock, class))
				continue;
			bool is_known = MAP_FIND(holders, lock);
			uint64_t *entry = MAP_GET(holders, lock, uint64_t);
			*entry = is_known && *entry != holder ? 0 : holder;
		}
	}
}

uint64_t values_hash(struct heap *heap, const struct still_frame *frame)
{
	uint64_t hash = HASH(frame->address);
	for (size_t i = 0; i < MIN(frame->local_count, HASHED_LOCALS); i++) {
		// What is in a cell may be changed by others, so it is not followed.
		uint64_t object =
			read_reference(heap, frame->address + heap->layout.frame.locals + WORD * i);
		int64_t integer;
		if (object_is(heap, object, heap->types.real))
			object = object_field(heap, object, OBJECT_BODY);
		else if (object_integer(heap, object, &integer))
			object = (uint64_t)integer;
		hash = hash_word(hash, object);
	}
	return hash;
}
