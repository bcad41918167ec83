// asyncio keeps its tasks in a weak set, and from 3.14 those that are written in C on a list for
// each thread. A task has a coroutine, whose frame has what it awaits on top of its stack, and so
// on down to a future. The task knows that future too, which shows whether the chain was read
// whole.
#include "daemon/runtimes/python/asyncio.h"
#include "daemon/runtimes/python/awaits.h"
#include <stdio.h>

enum {
	WORD = 8,
	MOST_LISTED = TASKS_MOST + 1, // So that the sink sees that there are too many.
	THREAD_STATE_SEARCHED = 2048,
};

struct reading {
	struct python *python;
	struct task_sink *sink;
	int64_t now_us;
	struct map holders; // The task that is inside `async with`, by the address of the lock.
	struct objects waiting; // Those that want a lock come last, when all holders are known.
};

static bool find_asyncio(struct python *python)
{
	struct heap *heap = &python->heap;
	if (object_is(heap, python->asyncio.tasks, heap->types.set))
		return true;
	if (!python->states.count)
		python_list_states(python);
	if (!python->states.count)
		return false;
	// The main interpreter is the last.
	uint64_t interpreter = python->states.items[python->states.count - 1].interpreter;
	uint64_t modules = heap_word(heap, interpreter + heap->layout.interpreter.modules);
	uint64_t count = object_field(heap, modules, OBJECT_SIZE);
	if (count == python->asyncio.modules_seen)
		return false;
	uint64_t globals = python_module(python, interpreter, "asyncio.tasks");
	python->asyncio.modules_seen = globals ? 0 : count;
	uint64_t weak_set = object_item(
		heap, globals, heap->layout.minor < 12 ? "_all_tasks" : "_scheduled_tasks");
	python->asyncio.tasks = object_attribute(heap, weak_set, "data");
	return python->asyncio.tasks;
}

// It moves between patch releases, but is the only circular list in that part of a thread's state.
static size_t find_list_head(struct heap *heap, uint64_t state)
{
	for (size_t offset = THREAD_STATE_SEARCHED / 4; offset < THREAD_STATE_SEARCHED;
	     offset += WORD) {
		uint64_t head = state + offset;
		uint64_t next = heap_word(heap, head), previous = heap_word(heap, head + WORD);
		if (next == head && previous == head)
			return offset;
		if (heap_word(heap, next + WORD) == head && heap_word(heap, previous) == head &&
		    object_is_a(heap, next - heap->layout.task.node, "_asyncio.Task"))
			return offset;
	}
	return 0;
}

static bool list_linked(struct python *python, uint64_t state, struct objects *out)
{
	struct heap *heap = &python->heap;
	python->asyncio.list_head = python->asyncio.list_head ?: find_list_head(heap, state);
	if (!python->asyncio.list_head)
		return false;
	uint64_t head = state + python->asyncio.list_head;
	for (uint64_t at = head, next; (next = heap_word(heap, at)) != head; at = next) {
		if (heap_word(heap, next + WORD) != at || out->count >= MOST_LISTED)
			return false;
		PUSH(out, next - heap->layout.task.node);
	}
	return true;
}

static int by_address(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
	return (a > b) - (a < b);
}

// Neighbours share their pages, so all is read in order of address.
static bool list_tasks(struct python *python, struct objects *out)
{
	struct heap *heap = &python->heap;
	bool is_whole = object_members(heap, python->asyncio.tasks, MOST_LISTED, out);
	if (out->count)
		qsort(out->items, out->count, WORD, by_address);
	FOR_EACH(reference, out)
		*reference = object_field(heap, *reference, OBJECT_BODY);
	if (heap->layout.task.node) {
		python_list_states(python);
		FOR_EACH(state, &python->states)
			is_whole &= list_linked(python, state->address, out);
	}
	if (out->count)
		qsort(out->items, out->count, WORD, by_address);
	return is_whole;
}

// The frame of a coroutine or a generator, or 0. `state` is below 0 if it is suspended, 0 if it is
// running, and above if it has finished.
static uint64_t find_frame(struct heap *heap, uint64_t object, int *state)
{
	const struct python_layout *layout = &heap->layout;
	if (!object_is_a(heap, object, "coroutine") && !object_is_a(heap, object, "generator") &&
	    !object_is_a(heap, object, "async_generator"))
		return 0;
	uint64_t frame = object + layout->generator.frame;
	if (layout->minor < 11)
		object = frame = heap_word(heap, frame);
	*state = (int8_t)remote_uint(heap->remote, object + layout->generator.state, 1) -
		 layout->generator.running;
	return frame;
}

static bool is_wrapper(struct heap *heap, uint64_t object)
{
	return object_is_a(heap, object, "coroutine_wrapper") ||
	       object_is_a(heap, object, "async_generator_asend") ||
	       object_is_a(heap, object, "async_generator_athrow") ||
	       object_is_a(heap, object, "anext_awaitable");
}

// False if the task moved on meanwhile. `is_opaque` is for an end that has no frames to read, such
// as a coroutine of Cython's.
static bool read_chain(struct reading *reading, const struct future *task,
		       struct still_frames *frames, bool *is_opaque)
{
	struct heap *heap = &reading->python->heap;
	uint64_t object = task->coroutine;
	for (size_t left = 4 * (size_t)TASK_DEEPEST; object && left; left--) {
		int state = 0;
		uint64_t frame = find_frame(heap, object, &state);
		if (frame) {
			if (state >= 0 ||
			    !values_add_frame(reading->python, frame, reading->now_us, frames))
				return false;
			object = values_top(heap, &frames->items[frames->count - 1]);
		} else if (is_wrapper(heap, object)) {
			object = object_field(heap, object, OBJECT_BODY);
		} else if (object_is_a(heap, object, "_asyncio.FutureIter")) {
			if (object_field(heap, object, OBJECT_BODY) != task->waiter)
				return false;
			object = 0;
		} else {
			*is_opaque = true;
			object = 0;
		}
	}
	for (size_t i = 0; i < frames->count / 2; i++) {
		struct still_frame outer = frames->items[i];
		frames->items[i] = frames->items[frames->count - 1 - i];
		frames->items[frames->count - 1 - i] = outer;
	}
	return !object;
}

static pid_t find_carrier(struct python *python, uint64_t wanted)
{
	struct heap *heap = &python->heap;
	python_list_states(python);
	FOR_EACH(state, &python->states) {
		uint64_t frame = python_top_frame(python, state);
		for (size_t left = CHAIN_LONGEST; frame && frame != wanted && left; left--)
			frame = heap_word(heap, frame + heap->layout.frame.previous);
		if (frame == wanted)
			return python_tid(python, state->address);
	}
	return 0;
}

static bool has_timeout(struct heap *heap, const struct still_frames *frames)
{
	FOR_EACH(frame, frames) {
		if (values_frame_is(frame, "/asyncio/tasks.py", "wait_for") &&
		    values_local(heap, frame, 1) != heap->none)
			return true;
		for (size_t i = 0; i < frame->guarded; i++)
			if (object_is_a(heap, values_receiver(heap, frame, i), "Timeout"))
				return true;
	}
	return false;
}

// False once the sink has had enough.
static bool add_task(struct reading *reading, uint64_t address, bool knows_holders)
{
	struct heap *heap = &reading->python->heap;
	struct future task = awaits_read_future(heap, address);
	if (!task.is_task || !task.is_pending)
		return tasks_skip(reading->sink);
	AUTO(free)
	char *name = awaits_task_number(heap, &task) ? NULL : object_text(heap, task.name);
	struct runtime_task out = { address, name };
	int state = 0;
	uint64_t outermost = find_frame(heap, task.coroutine, &state);
	if (outermost && !state) {
		out.wait = TASK_RUNNING;
		out.carrier = find_carrier(reading->python, outermost);
		return out.carrier ? tasks_add(reading->sink, &out) : tasks_skip(reading->sink);
	}

	AUTO(values_clear) struct still_frames frames = { 0 };
	bool is_opaque = false;
	if (!read_chain(reading, &task, &frames, &is_opaque))
		return tasks_skip(reading->sink);
	values_note_locks(heap, &frames, "Lock", address, &reading->holders);
	out.timed = has_timeout(heap, &frames);
	uint64_t lock = frames.count ? awaits_describe(reading->python, &task, &frames,
						       reading->now_us, &out)
				     : 0;
	if (is_opaque && out.wait == TASK_REPLY) // The future is that of the unseen code.
		out.wait = TASK_WAITING;
	if (lock && !knows_holders) {
		PUSH(&reading->waiting, address);
		return tasks_skip(reading->sink);
	}
	char object[48];
	if (lock) {
		const uint64_t *holder = MAP_FIND(&reading->holders, lock);
		snprintf(object, sizeof object, "asyncio.Lock %#" PRIx64, lock);
		out.object = object;
		out.awaited[0] = holder ? *holder : 0;
	}
	struct frames places = { 0 };
	FOR_EACH(frame, &frames)
		PUSH(&places, { .interpreted = frame->address,
				.place = tasks_place(reading->sink, frame->label) });
	out.frames = &places;
	bool wants_more = tasks_add(reading->sink, &out);
	free(places.items);
	return wants_more;
}

bool asyncio_read_tasks(struct python *python, int64_t now_us, struct task_sink *sink)
{
	if (!find_asyncio(python))
		return true;
	struct reading reading = { python, sink, now_us };
	struct objects tasks = { 0 };
	bool is_whole = list_tasks(python, &tasks), wants_more = true;
	for (size_t i = 0; wants_more && i < tasks.count; i++)
		if (!i || tasks.items[i] != tasks.items[i - 1])
			wants_more = add_task(&reading, tasks.items[i], false);
	for (size_t i = 0; wants_more && i < reading.waiting.count; i++)
		wants_more = add_task(&reading, reading.waiting.items[i], true);
	free(tasks.items);
	free(reading.waiting.items);
	map_clear(&reading.holders);
	return is_whole && wants_more;
}
