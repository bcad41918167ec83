#include "daemon/runtimes/ruby/fibers.h"
#include "common/hash.h"
#include "common/text.h"
#include "daemon/runtimes/ruby/frames.h"
#include "daemon/runtimes/ruby/threads.h"
#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>

enum {
	// A fiber points to its entry in the list from a little after its context. How far depends
	// on the build's kind of jmp_buf.
	NEAREST_ENTRY = 368,
	FARTHEST_ENTRY = 280 + 2 * sizeof(jmp_buf),
	ENTRY_PREVIOUS = 8,
	ENTRY_NEXT = 16,
	NEAR_BYTES = 512,
	IO_WRITABLE = 4,
};

struct listing {
	struct ruby *ruby;
	const struct host *host;
	struct task_sink *sink;
};

// A mutex knows its owner by `name`, which is unique within a ractor.
static uint64_t make_id(struct remote *remote, uint64_t context, uint64_t name)
{
	uint64_t thread = remote_word(remote, context + CONTEXT_THREAD);
	return HASH(remote_word(remote, thread + THREAD_RACTOR), name) | 1;
}

static uint64_t id_of(struct ruby_heap *heap, uint64_t context)
{
	return make_id(heap->remote, context,
		       remote_word(heap->remote, context + heap->layout->fiber_name));
}

// Nothing counts a fiber's switches. So this is of its innermost frames and their values.
static uint64_t read_progress(struct remote *remote, uint64_t context)
{
	uint64_t frame = remote_word(remote, context + CONTEXT_FRAME);
	uint64_t stack = remote_word(remote, context + CONTEXT_STACK);
	uint64_t sp = remote_word(remote, frame + offsetof(struct ruby_frame, sp));
	uint8_t bytes[NEAR_BYTES];
	size_t used = sp - stack < sizeof bytes ? sp - stack : sizeof bytes;
	remote_read(remote, sp - used, bytes, used);
	uint64_t pc = remote_word(remote, frame);
	return hash_bytes(HASH(frame, pc), bytes, used) | 1;
}

static void describe_lock(struct ruby *ruby, uint64_t context, uint64_t mutex,
			  struct runtime_task *task)
{
	struct remote *remote = ruby->heap.remote;
	uint64_t owner = remote_word(remote, mutex);
	task->wait = TASK_LOCK;
	task->awaited[0] = owner ? make_id(remote, context, owner) : 0;
	FOR_EACH(thread, &ruby->threads)
		if (id_of(&ruby->heap, ruby_context(ruby, thread->address)) == task->awaited[0]) {
			task->awaited[0] = 0;
			task->awaited_thread = thread->tid;
		}
}

// To wait, the interpreter calls a hook of the fiber scheduler, whichever library that is from.
// Returns the mutex that it waits for, or 0.
static uint64_t describe_wait(struct ruby *ruby, const struct chain *chain,
			      struct runtime_task *task)
{
	struct ruby_heap *heap = &ruby->heap;
	FOR_EACH(call, &chain->calls) {
		const char *name = call->label->function, *hash = strrchr(name, '#');
		name = hash ? hash + 1 : name;
		if (!call->is_entry || strchr(call->label->function, ' '))
			continue;
		if (text_equal(name, "kernel_sleep")) {
			task->wait = TASK_SLEEPING;
			task->reason = "sleep";
			return 0;
		}
		if (text_equal(name, "block")) {
			uint64_t mutex = ruby_data(heap, ruby_argument(heap, call, 0), "mutex");
			task->wait = TASK_WAITING;
			task->reason = mutex ? "mutex" : "block";
			return mutex;
		}
		bool waits = text_equal(name, "io_wait");
		bool writes = waits ? ruby_argument(heap, call, 1) >> 1 == IO_WRITABLE
				    : text_equal(name, "io_write");
		if (waits || writes || text_equal(name, "io_read")) {
			task->wait = writes ? TASK_WRITE : TASK_READ;
			task->reason = writes ? "write" : "read";
			task->fd = ruby_descriptor(heap, ruby_argument(heap, call, 0));
			task->has_fd = task->fd >= 0;
			return 0;
		}
	}
	// As an enumerator does, which may never be asked for more.
	task->wait = TASK_IDLE;
	task->reason = "suspended";
	return 0;
}

// False if the reading is to stop.
static bool add_fiber(struct listing *listing, uint64_t context)
{
	struct ruby *ruby = listing->ruby;
	struct remote *remote = ruby->heap.remote;
	// It has no stack before its start or after its end, and a running one is its thread.
	if (!remote_word(remote, context + CONTEXT_STACK) ||
	    ruby_context(ruby, remote_word(remote, context + CONTEXT_THREAD)) == context)
		return true;
	struct runtime_task task = { .id = id_of(&ruby->heap, context),
				     .progress = read_progress(remote, context) };
	if (remote->failed || tasks_keep(listing->sink, task.id, task.progress) == TASK_KEPT)
		return true;
	AUTO(chain_clear) struct chain chain = { 0 };
	if (!ruby_read_frames(ruby, listing->host, context, &chain) || !chain.calls.count)
		return true;
	char object[32];
	uint64_t mutex = describe_wait(ruby, &chain, &task);
	if (mutex) {
		describe_lock(ruby, context, mutex, &task);
		snprintf(object, sizeof object, "Mutex %#" PRIx64, mutex);
		task.object = object;
	}
	remote_forget(remote);
	if (read_progress(remote, context) != task.progress)
		return true;

	struct frames frames = { 0 };
	FOR_EACH(call, &chain.calls)
		PUSH(&frames, { .place = tasks_place(listing->sink, call->label) });
	task.frames = &frames;
	task.cut = chain.cut;
	bool goes_on = tasks_add(listing->sink, &task);
	free(frames.items);
	return goes_on;
}

// Those beyond `entry` in one direction. False unless it reached the end.
static bool add_fibers(struct listing *listing, uint64_t entry, size_t onward, size_t back)
{
	struct remote *remote = listing->ruby->heap.remote;
	for (size_t i = 0; i < TASKS_MOST; i++) {
		remote->failed = false;
		uint64_t next = remote_word(remote, entry + onward);
		if (!next)
			return !remote->failed;
		if (remote_word(remote, next + back) != entry ||
		    !add_fiber(listing, remote_word(remote, next)))
			break;
		entry = next;
	}
	return false;
}

bool ruby_list_fibers(struct ruby *ruby, const struct host *host, struct task_sink *sink)
{
	struct remote *remote = ruby->heap.remote;
	if (!ruby->heap.layout->fiber_name)
		return true;
	uint64_t context = ruby_context(ruby, remote_word(remote, ruby->vm + VM_MAIN_THREAD));
	for (size_t at = NEAREST_ENTRY; at < FARTHEST_ENTRY; at += 8) {
		uint64_t entry = remote_word(remote, context + at);
		if (remote_word(remote, entry) != context)
			continue;
		struct listing listing = { ruby, host, sink };
		ruby_list_threads(ruby);
		return add_fibers(&listing, entry, ENTRY_PREVIOUS, ENTRY_NEXT) &&
		       add_fibers(&listing, entry, ENTRY_NEXT, ENTRY_PREVIOUS);
	}
	return false;
}
