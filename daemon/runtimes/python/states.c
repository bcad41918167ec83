#include "daemon/runtimes/python/interpreter.h"

enum {
	MOST_INTERPRETERS = 256,
	MOST_STATES = 1 << 15,
	STATUS_ACTIVE = 1 << 4,
};

// Python's own note of the id is missing before 3.11, and can be stale after a fork.
static struct python_state read_state(struct python *python, uint64_t address)
{
	struct heap *heap = &python->heap;
	const struct python_layout *layout = &heap->layout;
	struct python_state state = {
		.address = address,
		.interpreter = heap_word(heap, address + layout->thread.interpreter),
		.pthread = heap_word(heap, address + layout->thread.pthread),
	};
	if (layout->thread.tid)
		state.tids[0] = (pid_t)heap_word(heap, address + layout->thread.tid);
	state.tids[1] = (pid_t)remote_uint(heap->remote, state.pthread + python->libc.thread_id, 4);
	return state;
}

void python_list_states(struct python *python)
{
	struct heap *heap = &python->heap;
	const struct python_layout *layout = &heap->layout;
	python->states.count = 0;
	uint64_t interpreter = heap_word(heap, heap->runtime + layout->runtime.interpreters);
	for (size_t i = 0; interpreter && i < MOST_INTERPRETERS; i++) {
		for (uint64_t at = heap_word(heap, interpreter + layout->interpreter.threads);
		     at && python->states.count < MOST_STATES;
		     at = heap_word(heap, at + layout->thread.next)) {
			struct python_state state = read_state(python, at);
			if (state.interpreter != interpreter)
				break;
			PUSH(&python->states, state);
		}
		interpreter = heap_word(heap, interpreter + layout->interpreter.next);
	}
}

pid_t python_tid(const struct python *python, uint64_t state_or_pthread)
{
	FOR_EACH(state, &python->states)
		if (state_or_pthread &&
		    (state->address == state_or_pthread || state->pthread == state_or_pthread))
			return state->tids[1] ?: state->tids[0];
	return 0;
}

uint64_t python_top_frame(struct python *python, const struct python_state *state)
{
	struct heap *heap = &python->heap;
	const struct python_layout *layout = &heap->layout;
	uint64_t at = state->address;
	if (!at || heap_word(heap, at + layout->thread.pthread) != state->pthread ||
	    heap_word(heap, at + layout->thread.interpreter) != state->interpreter)
		return 0;
	if (layout->thread.c_frame)
		at = heap_word(heap, at + layout->thread.c_frame);
	return heap_word(heap, at + layout->thread.frame);
}

static bool pick_state(struct python *python, pid_t inner_tid, struct python_state *out)
{
	FOR_EACH(state, &python->states) {
		if ((state->tids[0] == inner_tid || state->tids[1] == inner_tid) &&
		    python_top_frame(python, state)) {
			*out = *state;
			return true;
		}
	}
	return false;
}

bool python_find_state(struct python *python, pid_t inner_tid, bool search,
		       struct python_state *state)
{
	if (python_top_frame(python, state) || pick_state(python, inner_tid, state))
		return true;
	if (!search)
		return false;
	python_list_states(python);
	return pick_state(python, inner_tid, state);
}

uint64_t python_gil(struct python *python, const struct python_state *state)
{
	struct heap *heap = &python->heap;
	if (heap->layout.runtime.gil)
		return heap->runtime + heap->layout.runtime.gil;
	return heap_word(heap, state->interpreter + heap->layout.interpreter.gil) +
	       (heap->layout.extra_header ? sizeof(uint64_t) : 0);
}

bool python_is_attached(struct python *python, const struct python_state *state)
{
	struct heap *heap = &python->heap;
	if (heap->layout.extra_header)
		return heap_word(heap, state->address + THREAD_STATUS) & STATUS_ACTIVE;
	uint64_t gil = python_gil(python, state);
	return heap_word(heap, gil + GIL_HOLDER) == state->address &&
	       remote_uint(heap->remote, gil + GIL_LOCKED, 4) == 1;
}

uint64_t python_module(struct python *python, uint64_t interpreter, const char *name)
{
	struct heap *heap = &python->heap;
	uint64_t modules = heap_word(heap, interpreter + heap->layout.interpreter.modules);
	uint64_t module = object_item(heap, modules, name);
	return object_is(heap, module, heap->types.module) ? object_field(heap, module, MODULE_DICT)
							   : 0;
}

// threading._active maps a pthread_t to a Thread.
char *python_thread_name(struct python *python, const struct python_state *state)
{
	struct heap *heap = &python->heap;
	if (!object_is(heap, python->active, heap->types.dict))
		python->active = object_item(
			heap, python_module(python, state->interpreter, "threading"), "_active");
	struct dict_items threads = { 0 };
	object_items(heap, python->active, &threads);
	uint64_t thread = 0;
	int64_t pthread;
	for (size_t i = threads.count; !thread && i--;)
		if (object_integer(heap, threads.items[i].key, &pthread) &&
		    (uint64_t)pthread == state->pthread)
			thread = threads.items[i].value;
	free(threads.items);
	return thread ? object_text(heap, object_attribute(heap, thread, "_name")) : NULL;
}
