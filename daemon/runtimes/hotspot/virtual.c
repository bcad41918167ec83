// The JVM has no list of virtual threads, but the library keeps each in a set for its own thread
// dump: that of its executor, or a common one. While one has no carrier its frames are frozen in
// chunks, which are objects in the heap.
#include "daemon/runtimes/hotspot/virtual.h"
#include "common/hash.h"
#include "common/text.h"
#include "daemon/runtimes/hotspot/expand.h"
#include "daemon/runtimes/hotspot/locks.h"
#include "daemon/runtimes/hotspot/threads.h"

#define CONTAINERS "jdk.internal.vm.ThreadContainers"
#define CHUNK "jdk.internal.vm.StackChunk."
#define MAP "java.util.concurrent.ConcurrentHashMap"
enum {
	WORD = 8,
	MOST_CHUNKS = 64,
	MOST_CHUNK_WORDS = 1 << 17,
	LONGEST_BUCKET = 1024,
};

// Of java.lang.VirtualThread.
enum {
	STATE_NEW = 0,
	STATE_PARKED = 4,
	STATE_TIMED_PARKED = 7,
	STATE_BLOCKED = 13,
	STATE_WAIT = 16,
	STATE_TIMED_WAIT = 18,
	STATE_TERMINATED = 99,
};

struct reading {
	struct jvm *jvm;
	struct task_sink *sink;
	struct frames frames;
	struct capture chunk;
	struct map frozen_locks; // For the next reading.
};

static uint64_t follow(struct jvm *jvm, uint64_t object, const char *field)
{
	return objects_follow(&jvm->objects, &jvm->vm, object, field);
}

static uint64_t read_int(struct jvm *jvm, uint64_t object, const char *field)
{
	uint64_t address = objects_field(&jvm->objects, &jvm->vm, object, field);
	return remote_uint(jvm->vm.remote, address, sizeof(int32_t));
}

// The objects that it had locked are at the start of its newest chunk. They are plain addresses
// until a collector has been through it, so each is tried both ways.
static void note_locks(struct reading *reading, uint64_t chunk, uint64_t stack, uint64_t id)
{
	struct jvm *jvm = reading->jvm;
	const struct vm *vm = &jvm->vm;
	uint64_t count =
		remote_uint(vm->remote, objects_field(&jvm->objects, vm, chunk, CHUNK "+"), 1);
	for (uint64_t slot = stack; slot < stack + count * WORD; slot += WORD) {
		uint64_t key = locks_key(vm, objects_reference(vm, slot))
				       ?: locks_key(vm, remote_word(vm->remote, slot));
		if (key)
			*MAP_GET(&reading->frozen_locks, key, uint64_t) = id;
	}
	vm->remote->failed = false;
}

// Nothing counts a virtual thread's switches. But each wait has a node or a deadline of its own in
// these frames, so their bytes serve as its progress.
static bool read_frames(struct reading *reading, uint64_t thread, struct runtime_task *task)
{
	struct jvm *jvm = reading->jvm;
	const struct vm *vm = &jvm->vm;
	uint64_t continuation = follow(jvm, thread, "java.lang.VirtualThread.cont");
	uint64_t chunk = follow(jvm, continuation, "jdk.internal.vm.Continuation.tail");
	for (int i = 0; chunk && i < MOST_CHUNKS; i++, chunk = follow(jvm, chunk, CHUNK "parent")) {
		uint64_t sp = read_int(jvm, chunk, CHUNK "sp");
		uint64_t bottom = read_int(jvm, chunk, CHUNK "bottom");
		// The stack follows the fields.
		uint64_t stack =
			chunk + (vm_get(vm, objects_class(vm, chunk), "Klass::_layout_helper") &
				 ~(uint64_t)(WORD - 1));
		if (sp >= bottom)
			continue;
		if (bottom - sp > MOST_CHUNK_WORDS || vm->remote->failed)
			return false;
		// The innermost frame's PC and frame pointer are just below it.
		struct range *range = reading->chunk.ranges;
		range_resize(range, (bottom - sp + 2) * WORD);
		range->start = stack + (sp - 2) * WORD;
		if (!remote_read(vm->remote, range->start, range->bytes, range->size) ||
		    !expand_frozen(jvm, &reading->chunk, &reading->frames))
			return false;
		if (!i && vm->version >= 24)
			note_locks(reading, chunk, stack, task->id);
		task->progress = hash_bytes(task->progress, range->bytes, range->size);
	}
	task->frames = &reading->frames;
	task->cut = chunk;
	return true;
}

// What a park is for, where no lock says.
static enum task_wait wait_by_frames(const struct frames *frames)
{
	static const struct {
		const char *prefix;
		enum task_wait wait;
	} calls[] = {
		{ "java.lang.VirtualThread.sleepNanos", TASK_SLEEPING },
		{ "java.lang.VirtualThread.joinNanos", TASK_RESULT },
		{ "java.util.concurrent.FutureTask.get", TASK_RESULT },
		{ "java.util.concurrent.CompletableFuture.waitingGet", TASK_RESULT },
		{ "sun.nio.ch.NioSocketImpl.implRead", TASK_READ },
		{ "sun.nio.ch.NioSocketImpl.implWrite", TASK_WRITE },
		{ "sun.nio.ch.NioSocketImpl.connect", TASK_WRITE },
		{ "sun.nio.ch.NioSocketImpl.accept", TASK_IDLE },
	};
	FOR_EACH(frame, frames)
		for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
			if (text_starts_with(frame->place.label->function, calls[i].prefix))
				return calls[i].wait;
	return TASK_WAITING;
}

// One that changes as it is read is left out.
static bool add_thread(struct reading *reading, uint64_t thread)
{
	struct jvm *jvm = reading->jvm;
	const struct vm *vm = &jvm->vm;
	uint64_t state_at =
		objects_field(&jvm->objects, vm, thread, "java.lang.VirtualThread.state");
	uint32_t state = state_at ? remote_uint(vm->remote, state_at, sizeof state) : STATE_NEW,
		 after;
	if (state == STATE_NEW || state == STATE_TERMINATED)
		return true;
	AUTO(free)
	char *name =
		objects_string(&jvm->objects, vm, follow(jvm, thread, "java.lang.Thread.name"));
	struct runtime_task task = {
		.id = threads_java_id(jvm, thread),
		.name = name && *name ? name : NULL,
		.wait = TASK_RUNNING,
		.carrier = threads_tid(vm, threads_runner(jvm, thread)),
	};
	if (task.carrier)
		return !task.id || tasks_add(reading->sink, &task);

	reading->frames.count = 0;
	if (!task.id || !read_frames(reading, thread, &task))
		return true;
	bool is_parked = state == STATE_PARKED || state == STATE_TIMED_PARKED;
	bool is_in_wait = state == STATE_WAIT || state == STATE_TIMED_WAIT;
	task.timed = state == STATE_TIMED_PARKED || state == STATE_TIMED_WAIT;
	task.wait = is_parked || is_in_wait ? wait_by_frames(&reading->frames) : TASK_READY;
	struct runtime_lock lock = { 0 };
	if (is_parked ? locks_find_parked(jvm, thread, &lock)
		      : state == STATE_BLOCKED && locks_find_unmounted(jvm, thread, &lock)) {
		task.wait = TASK_LOCK;
		task.object = lock.name;
		task.awaited[0] = lock.holder_task;
		task.awaited_thread = lock.holder_task ? 0 : lock.holder;
	}
	if (!remote_fetch(vm->remote, state_at, &after, sizeof after) || after != state)
		return true;
	return tasks_add(reading->sink, &task);
}

// Goes through a set that ConcurrentHashMap.newKeySet() made.
static bool for_each_in(struct reading *reading, uint64_t set,
			bool (*visit)(struct reading *reading, uint64_t key))
{
	struct jvm *jvm = reading->jvm;
	const struct vm *vm = &jvm->vm;
	uint64_t map = follow(jvm, set, MAP "$CollectionView.map");
	struct object_array table = objects_array(vm, follow(jvm, map, MAP ".table"));
	for (uint64_t i = 0; i < table.length; i++) {
		uint64_t node = objects_reference(vm, table.data + i * table.unit);
		node = follow(jvm, node, MAP "$TreeBin.first") ?: node;
		for (int n = 0; node && n < LONGEST_BUCKET; n++) {
			uint64_t key = follow(jvm, node, MAP "$Node.key");
			node = follow(jvm, node, MAP "$Node.next");
			vm->remote->failed = false;
			if (key && !visit(reading, key))
				return false;
		}
		if (!remote_charge(vm->remote, 1))
			return false;
	}
	// Part of a table that is being resized is in the next one.
	return !follow(jvm, map, MAP ".nextTable");
}

static bool add_container(struct reading *reading, uint64_t reference)
{
	struct jvm *jvm = reading->jvm;
	uint64_t container = follow(jvm, reference, "java.lang.ref.Reference.referent");
	uint64_t set = follow(jvm, container, "java.util.concurrent.ThreadPerTaskExecutor.threads");
	set = set ?: follow(jvm, container, "jdk.internal.vm.SharedThreadContainer.virtualThreads");
	return for_each_in(reading, set, add_thread);
}

bool virtual_list(struct jvm *jvm, struct task_sink *sink)
{
	const struct vm *vm = &jvm->vm;
	if (vm->version < 21 || !objects_find_class(&jvm->objects, vm, "java.lang.VirtualThread"))
		return true;
	uint64_t common = objects_static(
		&jvm->objects, vm, CONTAINERS "$RootContainer$TrackingRootContainer.VTHREADS");
	uint64_t containers = objects_static(&jvm->objects, vm, CONTAINERS ".CONTAINER_REGISTRY");
	uint64_t heap = vm_get(vm, 0, "Universe::_collectedHeap");
	uint64_t collections = vm_get(vm, heap, "CollectedHeap::_total_collections");

	struct reading reading = { jvm, sink };
	bool is_whole = for_each_in(&reading, common, add_thread) &&
			for_each_in(&reading, containers, add_container);
	map_clear(&jvm->frozen_locks);
	jvm->frozen_locks = reading.frozen_locks;
	free(reading.frames.items);
	capture_clear(&reading.chunk);
	remote_forget(vm->remote);
	return is_whole && collections == vm_get(vm, heap, "CollectedHeap::_total_collections");
}
