#include "daemon/runtimes/hotspot/threads.h"
#include "common/clock.h"
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define SEEK_AGAIN_US (10 * SECOND_US)
enum {
	WORD = 8,
	ENTRY_FRAMES_BYTES = 1024,
};

struct java_threads threads_list(const struct vm *vm, size_t most)
{
	struct java_threads list = { 0 };
	if (vm_has(vm, "JavaThread::_next")) {
		for (uint64_t thread = vm_get(vm, 0, "Threads::_thread_list");
		     thread && list.count < most; thread = vm_get(vm, thread, "JavaThread::_next"))
			PUSH(&list, thread);
		return list;
	}
	uint64_t all = vm_get(vm, 0, "ThreadsSMRSupport::_java_thread_list");
	uint64_t items = vm_get(vm, all, "ThreadsList::_threads");
	uint64_t count = vm_get(vm, all, "ThreadsList::_length");
	for (uint64_t i = count; i-- && list.count < most;)
		PUSH(&list, remote_word(vm->remote, items + i * WORD));
	return list;
}

pid_t threads_tid(const struct vm *vm, uint64_t thread)
{
	uint64_t os = thread ? vm_get(vm, thread, "Thread::_osthread|JavaThread::_osthread") : 0;
	return os ? (pid_t)vm_get(vm, os, "OSThread::_thread_id") : 0;
}

uint64_t threads_object(const struct vm *vm, uint64_t thread)
{
	uint64_t slot = thread + vm_value(vm, "JavaThread::_threadObj");
	return objects_root(vm, vm->version >= 16 ? remote_word(vm->remote, slot) : slot);
}

static uint64_t read_long(struct jvm *jvm, uint64_t object, const char *field)
{
	uint64_t address = objects_field(&jvm->objects, &jvm->vm, object, field);
	return address ? remote_word(jvm->vm.remote, address) : 0;
}

uint64_t threads_runner(struct jvm *jvm, uint64_t object)
{
	uint64_t carrier = objects_follow(&jvm->objects, &jvm->vm, object,
					  "java.lang.VirtualThread.carrierThread");
	return read_long(jvm, carrier ?: object, "java.lang.Thread.eetop");
}

uint64_t threads_java_id(struct jvm *jvm, uint64_t object)
{
	return read_long(jvm, object, "java.lang.Thread.tid");
}

// Those that it passes on the way are noted, so that a first look at them all is one pass.
static uint64_t seek(struct jvm *jvm, pid_t tid)
{
	const uint64_t *known = MAP_FIND(&jvm->threads, tid);
	if (known && threads_tid(&jvm->vm, *known) == tid)
		return *known;
	if (jvm->threads.count > THREADS_MOST)
		map_clear(&jvm->threads);
	struct java_threads list = threads_list(&jvm->vm, THREADS_MOST);
	uint64_t found = 0;
	for (size_t i = 0; i < list.count && !found; i++) {
		pid_t other = threads_tid(&jvm->vm, list.items[i]);
		*MAP_GET(&jvm->threads, other, uint64_t) = list.items[i];
		found = other == tid ? list.items[i] : 0;
	}
	free(list.items);
	return found;
}

// A native thread can attach itself to the JVM and leave again, so the answer is checked each time.
uint64_t threads_current(struct jvm *jvm, struct host *host)
{
	struct jvm_thread *thread = host->thread;
	pid_t tid = host_inner_tid(host);
	if (threads_tid(&jvm->vm, thread->java) != tid)
		thread->java = seek(jvm, tid);
	jvm->vm.remote->failed = false;
	return thread->java;
}

uint64_t threads_last_java_fp(struct jvm *jvm, struct host *host)
{
	const struct vm *vm = &jvm->vm;
	uint64_t anchor = threads_current(jvm, host) + vm_value(vm, "JavaThread::_anchor");
	return vm_get(vm, anchor, "JavaFrameAnchor::_last_Java_fp");
}

char *threads_name(struct jvm *jvm, struct host *host)
{
	const struct vm *vm = &jvm->vm;
	const struct jvm_thread *thread = host->thread;
	if (!thread->java && *thread->own_name)
		return xstrdup(thread->own_name);
	uint64_t java = threads_current(jvm, host);
	uint64_t object = java ? threads_object(vm, java) : 0;
	return objects_string(&jvm->objects, vm,
			      objects_follow(&jvm->objects, vm, object, "java.lang.Thread.name"));
}

static bool is_text(const char *text)
{
	size_t length = 0;
	while (isprint((unsigned char)text[length]))
		length++;
	return !text[length] && length > 3;
}

// No table lists the threads that never run Java code. But the function in which one starts is
// given its Thread, and those that it calls save that on the stack.
static uint64_t find_on_stack(const struct vm *vm, struct host *host, const struct frame *entry)
{
	for (uint64_t at = entry->cfa, word; at > entry->sp - ENTRY_FRAMES_BYTES; at -= WORD)
		if (capture_word(host->capture, at, &word) && word % WORD == 0 &&
		    threads_tid(vm, word) == host_inner_tid(host))
			return word;
	return 0;
}

void threads_identify(struct jvm *jvm, struct host *host, const struct frame *entry)
{
	const struct vm *vm = &jvm->vm;
	struct jvm_thread *thread = host->thread;
	if (*thread->own_name ||
	    (thread->sought_us && vm->now_us - thread->sought_us < SEEK_AGAIN_US))
		return;
	thread->sought_us = vm->now_us;
	char name[sizeof thread->own_name] = "";
	if (threads_current(jvm, host)) {
		AUTO(free) char *java_name = threads_name(jvm, host);
		snprintf(name, sizeof name, "%s", java_name ?: "");
	} else {
		uint64_t own = find_on_stack(vm, host, entry);
		if (own)
			vm_string(vm, vm_get(vm, own, "NamedThread::_name"), name, sizeof name);
	}
	if (is_text(name))
		memcpy(thread->own_name, name, sizeof name);
}
