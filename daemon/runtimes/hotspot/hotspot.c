// HotSpot, from JDK 8 to 25.
//
// A stripped libjvm.so has no names for rules to go by. So frames in brackets are added, which say
// what the JVM makes a thread wait for, and what each of its own threads is for.
#include "common/text.h"
#include "daemon/runtimes/hotspot/expand.h"
#include "daemon/runtimes/hotspot/locks.h"
#include "daemon/runtimes/hotspot/steps.h"
#include "daemon/runtimes/hotspot/threads.h"
#include "daemon/runtimes/hotspot/virtual.h"
#include <fnmatch.h>

static const struct mapping *find_libjvm(const struct host *host)
{
	return host_find_module(host, "libjvm.so");
}

static void *detect(struct host *host)
{
	if (!find_libjvm(host))
		return NULL;
	struct jvm *jvm = NEW(struct jvm);
	jvm->module = module_named(JAVA_MODULE);
	return jvm;
}

static void close_jvm(void *self)
{
	struct jvm *jvm = self;
	MAP_EACH(struct label *, label, &jvm->markers)
		label_unref(*label);
	map_clear(&jvm->markers);
	map_clear(&jvm->threads);
	map_clear(&jvm->frozen_locks);
	objects_clear(&jvm->objects);
	blobs_clear(&jvm->blobs);
	vm_clear(&jvm->vm);
	module_unref(jvm->module);
	free(jvm);
}

// Begins each call. False if the JVM cannot be read, or not yet. Its tables are filled in as the
// library is loaded, so nothing is held against them until it has started a thread or made code.
static bool begin(struct jvm *jvm, struct host *host, bool has_started)
{
	struct vm *vm = &jvm->vm;
	if (vm->now_us != host->now_us)
		blobs_trim(&jvm->blobs);
	vm->remote = host->remote;
	vm->remote->failed = false;
	vm->now_us = host->now_us;
	const struct mapping *libjvm =
		jvm->state == JVM_UNREAD && has_started ? find_libjvm(host) : NULL;
	if (libjvm) {
		bool is_known = vm_load(vm, libjvm) && blobs_are_known(vm);
		jvm->state = is_known ? JVM_STARTING : JVM_UNKNOWN;
		if (!is_known)
			host_notice(host,
				    "This JVM is not one that pmpd can read, so it has only native "
				    "frames. HotSpot 8 to 22 and 25 are known.");
	}
	if (jvm->state == JVM_STARTING && vm_read_heap_format(vm) && blobs_open(&jvm->blobs, vm))
		jvm->state = JVM_READY;
	return jvm->state == JVM_READY;
}

static enum step step(void *self, struct host *host, struct walk *walk, struct rule *rule)
{
	struct jvm *jvm = self;
	bool is_first = jvm->state == JVM_UNREAD;
	if (walk_last(walk)->place.module->is_elf || !begin(jvm, host, true))
		return STEP_DECLINED;
	// Reading the tables is done once, and must not cost the first thread its stack.
	if (is_first)
		*walk->budget = (struct budget){ 0 };
	return steps_find_caller(jvm, host, walk, rule);
}

static enum expansion expand(void *self, struct host *host, const struct frame *frame,
			     struct frames *out)
{
	if (!begin(self, host, true))
		return EXPANSION_UNKNOWN;
	return expand_frame(self, host->capture, frame, out);
}

static const struct frame *innermost_java(const struct jvm *jvm, const struct frames *frames)
{
	FOR_EACH(frame, frames)
		if (frame->place.module == jvm->module && frame->place.label->function[0] != '[')
			return frame;
	return NULL;
}

static bool is_in_file(const struct frame *frame, const char *glob)
{
	return frame->place.module && !fnmatch(glob, basename(frame->place.module->path), 0);
}

// The frame in which a thread that the JVM made has started, or NULL if it did not make this one.
static const struct frame *find_entry(const struct frames *frames)
{
	// A whole stack ends in the C library.
	if (!frames->count || is_in_file(&frames->items[frames->count - 1], "libjvm.so") ||
	    !frames->items[frames->count - 1].place.module->is_elf)
		return NULL;
	for (size_t i = frames->count; i-- && frames->count - i <= 3;)
		if (is_in_file(&frames->items[i], "libjvm.so"))
			return &frames->items[i];
	return NULL;
}

static const char *describe_work(struct jvm *jvm, struct host *host, const struct frame *entry,
				 bool is_running)
{
	const struct vm *vm = &jvm->vm;
	const struct jvm_thread *thread = host->thread;
	threads_identify(jvm, host, entry);
	const char *name = thread->own_name;
	bool is_vm_thread = !thread->java && text_equal(name, VM_THREAD_NAME);
	if (!is_running)
		return is_vm_thread && locks_find_straggler(vm) ? "[waiting for a safepoint]"
								: "[JVM thread]";
	if (thread->java || !*name)
		return strstr(name, "CompilerThread") ? "[compilation]" : "[JVM thread]";
	// All the others that have names are the collector's.
	uint64_t heap = vm_get(vm, 0, "Universe::_collectedHeap");
	bool collects =
		!is_vm_thread ||
		vm_get(vm, heap, "CollectedHeap::_is_stw_gc_active|CollectedHeap::_is_gc_active");
	return collects ? "[garbage collection]" : "[safepoint]";
}

// Adds a frame just inside `outer`, as if it had been inlined there.
static void add_marker(struct jvm *jvm, struct frames *frames, const struct frame *outer,
		       const char *text)
{
	struct label *label = jvm_marker(jvm, text);
	struct frame marker = *outer;
	marker.place = (struct place){ jvm->module, label->hash, label };
	marker.token = label->hash | 1;
	marker.shares_return = false;
	size_t index = (size_t)(outer - frames->items);
	PUSH(frames, marker);
	memmove(&frames->items[index + 1], &frames->items[index],
		(frames->count - 1 - index) * sizeof marker);
	frames->items[index] = marker;
}

static void annotate(void *self, struct host *host, const struct proc_syscall *call,
		     struct frames *frames)
{
	const struct frame *java = innermost_java(self, frames);
	const struct frame *outer = java ?: find_entry(frames);
	if (!outer || (java && !call) || !begin(self, host, true))
		return;
	const char *text = java ? locks_describe(self, host, java, call)
				: describe_work(self, host, outer, !call);
	if (text)
		add_marker(self, frames, outer, text);
}

static char *thread_name(void *self, struct host *host)
{
	return begin(self, host, false) ? threads_name(self, host) : NULL;
}

static bool holder(void *self, struct host *host, const struct frames *frames,
		   const struct proc_syscall *call, struct runtime_lock *out)
{
	return frames->count && begin(self, host, false) &&
	       locks_find_holder(self, host, innermost_java(self, frames),
				 &frames->items[frames->count - 1], call, out);
}

static bool tasks(void *self, struct host *host, struct task_sink *sink)
{
	return !begin(self, host, false) || virtual_list(self, sink);
}

const struct provider hotspot_provider = {
	.detect = detect,
	.close = close_jvm,
	.thread_size = sizeof(struct jvm_thread),
	.step = step,
	.expand = expand,
	.annotate = annotate,
	.thread_name = thread_name,
	.holder = holder,
	.task_noun = "virtual thread",
	.tasks = tasks,
};
