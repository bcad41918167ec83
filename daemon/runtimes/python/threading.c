// An RLock records its owner. A Lock does not, but the thread that took it by `with` keeps its
// `__exit__` on the stack of that frame. If several threads seem to, none is named.
#include "daemon/runtimes/python/threading.h"
#include "daemon/runtimes/python/values.h"
#include <inttypes.h>
#include <stdio.h>

#define THREADING "/threading.py"
#define LOCK "_thread.lock"
#define RLOCK "_thread.RLock"

// Whether this is a lock, and the futex is where one of its waiters sleeps.
static bool is_lock_of(struct heap *heap, uint64_t object, uint64_t futex)
{
	bool is_plain = object_is_a(heap, object, LOCK);
	if (!is_plain && !object_is_a(heap, object, RLOCK))
		return false;
	if (heap->layout.minor < (is_plain ? 13 : 14))
		return object_field(heap, object, OBJECT_BODY) == futex;
	// Each waiter for a PyMutex has its own semaphore, just after the address of the mutex.
	return heap_word(heap, futex - sizeof futex) ==
	       object + heap->layout.extra_header + OBJECT_BODY;
}

static uint64_t find_lock(struct heap *heap, const struct still_frame *frame, uint64_t futex)
{
	for (size_t i = frame->guarded; i < frame->stack_size; i++) {
		uint64_t object = values_receiver(heap, frame, i);
		if (is_lock_of(heap, object, futex))
			return object;
	}
	return 0;
}

// A thousand threads may want one lock, so one look at them all serves for a tick.
static void find_holders(struct python *python, int64_t now_us)
{
	struct heap *heap = &python->heap;
	if (python->holders_us == now_us)
		return;
	python->holders_us = now_us;
	map_clear(&python->holders);
	python_list_states(python);
	FOR_EACH(state, &python->states) {
		AUTO(values_clear) struct still_frames frames = { 0 };
		values_add_thread(python, state, now_us, &frames);
		values_note_locks(heap, &frames, LOCK, state->address, &python->holders);
	}
}

bool threading_find_holder(struct python *python, const struct python_state *waiter,
			   const struct proc_syscall *call, int64_t now_us,
			   struct runtime_lock *out)
{
	struct heap *heap = &python->heap;
	AUTO(values_clear) struct still_frames frames = { 0 };
	// Conditions, events and queues sleep on a lock that stands for no holder.
	if (!values_add_thread(python, waiter, now_us, &frames) || !frames.count ||
	    values_frame_is(frames.items, THREADING, "@(wait|_shutdown)"))
		return false;
	const struct still_frame *frame = frames.items;
	out->flags = call->arguments[3] ? END_TIMED : 0;
	if (values_frame_is(frame, THREADING, "@(join|_wait_for_tstate_lock)")) {
		int64_t pthread;
		uint64_t ident = object_attribute(heap, values_local(heap, frame, 0), "_ident");
		if (!object_integer(heap, ident, &pthread))
			return false;
		find_holders(python, now_us);
		out->kind = END_THREAD;
		out->holder = python_tid(python, (uint64_t)pthread);
		return out->holder;
	}
	uint64_t lock = find_lock(heap, frame, call->arguments[0]);
	if (!lock)
		return false;
	bool is_plain = object_is_a(heap, lock, LOCK);
	snprintf(out->name, sizeof out->name, "threading.%s %#" PRIx64, is_plain ? "Lock" : "RLock",
		 lock);
	uint64_t owner = is_plain ? 0 : object_field(heap, lock, RLOCK_OWNER);
	find_holders(python, now_us);
	const uint64_t *entered = MAP_FIND(&python->holders, lock);
	out->holder = python_tid(python, entered ? *entered : owner);
	return true;
}
