#include "daemon/runtimes/hotspot/locks.h"
#include "common/text.h"
#include "daemon/arch/syscalls.h"
#include "daemon/runtimes/hotspot/threads.h"
#include <fnmatch.h>
#include <linux/futex.h>
#include <stdio.h>

#define LOCKS "java.util.concurrent.locks."
enum {
	WORD = 8,
	LONGEST_NAME = 128,
	MOST_NATIVE_BYTES = 16 << 10, // Of the frames between a Java one and its sleep.
	MOST_STACKED_LOCKS = 8,
	SAFEPOINT_WITNESSES = 16,
	HAS_MONITOR = 2,
	AGE_AND_LOCK_BITS = 7,
	ANONYMOUS_OWNER = 1,
	FIRST_THREAD_ID = 3,
	WAITER_THREAD = 24,
	BLOCKED_ON_MONITOR = 0x400, // A bit of java.lang.Thread's status.
};

static const char pending_monitor[] =
	"JavaThread::_current_pending_monitor|Thread::_current_pending_monitor";
static const char waiting_monitor[] =
	"JavaThread::_current_waiting_monitor|Thread::_current_waiting_monitor";

static bool is_in(const struct frame *frame, const char *glob)
{
	return frame->place.label && !fnmatch(glob, frame->place.label->function, FNM_EXTMATCH);
}

static bool is_parked(const struct frame *java)
{
	return is_in(java, "@(sun|jdk.internal).misc.Unsafe.park");
}

static bool is_in_wait(const struct frame *java)
{
	return is_in(java, "java.lang.Object.wait?(0)");
}

// Whether the program asked for this sleep.
static bool is_voluntary(const struct frame *java)
{
	return is_parked(java) || is_in_wait(java) ||
	       is_in(java, "java.lang.@(Thread.sleep*|ref.Reference.waitForReferencePendingList)");
}

static bool is_in_state(const struct vm *vm, uint64_t thread, const char *state)
{
	return vm_get(vm, thread, "JavaThread::_thread_state") == vm_value(vm, state);
}

// Safepoints

// Whether a safepoint has been called for, and this thread has been counted as having stopped. The
// tables leave out ThreadSafepointState. Its pointer back to the thread shows that this is it.
static bool is_counted(const struct vm *vm, uint64_t thread)
{
	uint64_t slot = thread + vm_value(vm, "JavaThread::_saved_exception_pc") - WORD;
	uint64_t state = remote_word(vm->remote, slot);
	return remote_word(vm->remote, state + WORD) == thread &&
	       remote_uint(vm->remote, state + WORD + WORD, 1);
}

// A sleep has a timeout, so this thread has woken from its own and is held on the way back.
static bool has_overslept(const struct frame *java, const struct proc_syscall *call)
{
	return !call->arguments[3] && is_in(java, "java.lang.Thread.sleep*");
}

// Since JDK 13, one whose own sleep has ended goes on to wait on a bare futex.
static bool awaits_safepoint(const struct vm *vm, uint64_t thread, const struct frame *java,
			     const struct proc_syscall *call)
{
	bool at_barrier = vm->version >= 13 && call->arguments[1] == FUTEX_WAIT_PRIVATE &&
			  call->arguments[2] % 2;
	return (at_barrier || has_overslept(java, call) || !is_voluntary(java)) &&
	       is_counted(vm, thread);
}

uint64_t locks_find_straggler(const struct vm *vm)
{
	// Most of the time none has been called for, and a few threads are enough to show that.
	struct java_threads list = threads_list(vm, SAFEPOINT_WITNESSES);
	bool is_called_for = false;
	FOR_EACH(thread, &list)
		is_called_for |= is_counted(vm, *thread);
	free(list.items);
	if (!is_called_for)
		return 0;
	list = threads_list(vm, THREADS_MOST);
	uint64_t straggler = 0;
	FOR_EACH(thread, &list)
		if (is_in_state(vm, *thread, "_thread_in_Java") ||
		    (!straggler && is_in_state(vm, *thread, "_thread_in_vm")))
			straggler = *thread;
	free(list.items);
	return straggler;
}

// Classes

// The class that another thread is initialising while this one waits for it, or 0. Nothing records
// which that is, but the functions that are waiting have it on their stack.
static uint64_t awaited_class(const struct vm *vm, uint64_t thread, const struct frame *java,
			      const struct proc_syscall *call)
{
	bool uses_monitor = vm->version < 20 || vm->version > 22;
	if (is_voluntary(java) || (uses_monitor && !vm_get(vm, thread, waiting_monitor)))
		return 0;
	for (uint64_t at = call->sp; at < java->sp && at - call->sp < MOST_NATIVE_BYTES;
	     at += WORD) {
		uint64_t class = remote_word(vm->remote, at);
		if (!class || class % WORD || class - call->sp < MOST_NATIVE_BYTES ||
		    vm_get(vm, class, "InstanceKlass::_init_state") !=
			    vm_value(vm, "InstanceKlass::being_initialized"))
			continue;
		uint64_t pool = vm_get(vm, class, "InstanceKlass::_constants");
		uint64_t initialiser = vm_get(vm, class, "InstanceKlass::_init_thread");
		if (vm_get(vm, pool, "ConstantPool::_pool_holder") == class && initialiser &&
		    initialiser != thread)
			return class;
	}
	return 0;
}

// Monitors

static uint64_t monitor_object(const struct vm *vm, uint64_t monitor)
{
	uint64_t slot = monitor + vm_value(vm, "ObjectMonitor::_object");
	return objects_root(vm, vm->version >= 16 ? remote_word(vm->remote, slot) : slot);
}

// The first word has the monitor's address or else a hash, and below those its age in collections.
uint64_t locks_key(const struct vm *vm, uint64_t object)
{
	uint64_t mark = remote_word(vm->remote, object);
	return mark % 4 == HAS_MONITOR ? mark >> AGE_AND_LOCK_BITS : 0;
}

static bool has_on_lock_stack(const struct vm *vm, uint64_t thread, uint64_t object)
{
	uint64_t stack = thread + vm_value(vm, "JavaThread::_lock_stack");
	uint64_t at = stack + vm_value(vm, "LockStack::_base[0]");
	uint64_t end = thread + vm_get(vm, stack, "LockStack::_top");
	for (int i = 0; i < MOST_STACKED_LOCKS && at < end; i++, at += WORD)
		if (remote_word(vm->remote, at) == object)
			return true;
	return false;
}

// A monitor is made only once a second thread wants the lock, and that one cannot tell who has it.
// So the owner may be given as an address in its stack, or not at all.
static bool owns(const struct vm *vm, uint64_t thread, uint64_t monitor)
{
	uint64_t owner = vm_get(vm, monitor, "ObjectMonitor::_owner");
	if (owner == ANONYMOUS_OWNER) {
		if (has_on_lock_stack(vm, thread, monitor_object(vm, monitor)))
			return true;
		if (vm_has(vm, "ObjectMonitor::_stack_locker"))
			owner = vm_get(vm, monitor, "ObjectMonitor::_stack_locker");
	} else if (vm_has(vm, "JavaThread::_monitor_owner_id")) {
		return owner && owner == vm_get(vm, thread, "JavaThread::_monitor_owner_id");
	}
	return owner == thread || vm_get(vm, thread, "JavaThread::_stack_base") - owner <
					  vm_get(vm, thread, "JavaThread::_stack_size");
}

static uint64_t monitor_owner(const struct vm *vm, uint64_t monitor)
{
	struct java_threads list = threads_list(vm, THREADS_MOST);
	uint64_t owner = 0;
	for (size_t i = 0; i < list.count && !owner; i++)
		owner = owns(vm, list.items[i], monitor) ? list.items[i] : 0;
	free(list.items);
	return owner;
}

// One that has been notified sleeps on until it can have the monitor back.
static bool was_notified(struct jvm *jvm, uint64_t thread)
{
	const struct vm *vm = &jvm->vm;
	uint64_t object = threads_object(vm, thread);
	uint64_t status = objects_field(&jvm->objects, vm, object, "java.lang.Thread.threadStatus");
	if (!status)
		status = objects_field(
			&jvm->objects, vm,
			objects_follow(&jvm->objects, vm, object, "java.lang.Thread.holder"),
			"java.lang.Thread$FieldHolder.threadStatus");
	return remote_uint(vm->remote, status, sizeof(int32_t)) & BLOCKED_ON_MONITOR;
}

const char *locks_describe(struct jvm *jvm, struct host *host, const struct frame *java,
			   const struct proc_syscall *call)
{
	const struct vm *vm = &jvm->vm;
	bool is_usual = is_voluntary(java) && call->arguments[1] != FUTEX_WAIT_PRIVATE &&
			!has_overslept(java, call);
	if (syscall_wait(call->number) != WAIT_FUTEX &&
	    syscall_wait(call->number) != WAIT_RESTARTED)
		return NULL;
	uint64_t thread = is_usual ? 0 : threads_current(jvm, host);
	if (!thread || is_in_state(vm, thread, "_thread_in_native"))
		return NULL;
	if (vm_get(vm, thread, pending_monitor))
		return "[waiting for a monitor]";
	if (awaited_class(vm, thread, java, call))
		return "[waiting for a class]";
	return awaits_safepoint(vm, thread, java, call) ? "[waiting for a safepoint]" : NULL;
}

static bool answer(const struct vm *vm, const char *what, uint64_t class, uint64_t holder,
		   struct runtime_lock *out)
{
	char name[LONGEST_NAME] = "";
	if (class)
		vm_class_name(vm, class, name, sizeof name);
	snprintf(out->name, sizeof out->name, "%s%s", what, name);
	out->holder = threads_tid(vm, holder);
	return true;
}

static bool answer_monitor(struct jvm *jvm, uint64_t monitor, struct runtime_lock *out)
{
	const struct vm *vm = &jvm->vm;
	uint64_t object = monitor_object(vm, monitor), owner = monitor_owner(vm, monitor);
	// Since JDK 24 the owner is an id, and a virtual thread can leave its carrier with
	// monitors.
	uint64_t id = vm_get(vm, monitor, "ObjectMonitor::_owner");
	if (!owner && vm_has(vm, "JavaThread::_monitor_owner_id") && id >= FIRST_THREAD_ID)
		out->holder_task = id;
	uint64_t key = !owner && id == ANONYMOUS_OWNER ? locks_key(vm, object) : 0;
	const uint64_t *frozen = MAP_FIND(&jvm->frozen_locks, key);
	if (frozen)
		out->holder_task = *frozen;
	// A static synchronized method locks the object that stands for its class.
	if (objects_field(&jvm->objects, vm, object, "java.lang.Class.name")) {
		uint64_t slot = object + vm_get(vm, 0, "java_lang_Class::_klass_offset");
		return answer(vm, "the monitor of class ", remote_word(vm->remote, slot), owner,
			      out);
	}
	return answer(vm, "the monitor of a ", objects_class(vm, object), owner, out);
}

// The JVM keeps an ObjectWaiter for it, which the tables leave out. That has a handle on the
// thread, and then the monitor.
bool locks_find_unmounted(struct jvm *jvm, uint64_t object, struct runtime_lock *out)
{
	const struct vm *vm = &jvm->vm;
	uint64_t waiter = remote_word(
		vm->remote, objects_field(&jvm->objects, vm, object, "java.lang.VirtualThread.+"));
	if (objects_root(vm, remote_word(vm->remote, waiter + WAITER_THREAD)) != object)
		return answer(vm, "a monitor", 0, 0, out);
	return answer_monitor(jvm, remote_word(vm->remote, waiter + WAITER_THREAD + WORD), out);
}

bool locks_find_parked(struct jvm *jvm, uint64_t object, struct runtime_lock *out)
{
	const struct vm *vm = &jvm->vm;
	struct objects *objects = &jvm->objects;
	static const char *const owner_field =
		LOCKS "AbstractOwnableSynchronizer.exclusiveOwnerThread";
	uint64_t blocker = objects_follow(objects, vm, object, "java.lang.Thread.parkBlocker");
	if (!objects_field(objects, vm, blocker, owner_field))
		return false;
	uint64_t owner = objects_follow(objects, vm, blocker, owner_field);
	uint64_t class = objects_class(vm, blocker), holder = threads_runner(jvm, owner);
	if (objects_field(objects, vm, owner, "java.lang.VirtualThread.cont"))
		out->holder_task = threads_java_id(jvm, owner);
	else if (owner && !holder)
		out->flags |= END_HOLDER_GONE;
	char name[LONGEST_NAME];
	vm_class_name(vm, class, name, sizeof name);
	if (text_starts_with(name, LOCKS "ReentrantLock$"))
		return answer(vm, "a ReentrantLock", 0, holder, out);
	if (text_starts_with(name, LOCKS "ReentrantReadWriteLock$"))
		return answer(vm, "a ReentrantReadWriteLock", 0, holder, out);
	// Latches and semaphores are built on the same class, and have no owner.
	return owner && answer(vm, "a ", class, holder, out);
}

static bool find_holder(struct jvm *jvm, struct host *host, const struct frame *java,
			const struct frame *outermost, const struct proc_syscall *call,
			struct runtime_lock *out)
{
	const struct vm *vm = &jvm->vm;
	uint64_t thread = java ? threads_current(jvm, host) : 0;
	if (thread && is_in_state(vm, thread, "_thread_in_native"))
		return false;
	uint64_t monitor = thread ? vm_get(vm, thread, pending_monitor) : 0;
	if (monitor)
		return answer_monitor(jvm, monitor, out);
	uint64_t class = thread ? awaited_class(vm, thread, java, call) : 0;
	vm->remote->failed = false;
	if (class)
		return answer(vm, "the initialisation of class ", class,
			      vm_get(vm, class, "InstanceKlass::_init_thread"), out);
	const struct jvm_thread *own = host->thread;
	if (thread ? awaits_safepoint(vm, thread, java, call)
		   : text_equal(own->own_name, VM_THREAD_NAME)) {
		uint64_t straggler = locks_find_straggler(vm);
		return straggler && answer(vm, "a safepoint", 0, straggler, out);
	}
	if (!thread)
		return false;

	monitor = is_in_wait(java) ? vm_get(vm, thread, waiting_monitor) : 0;
	if (monitor && was_notified(jvm, thread))
		return answer_monitor(jvm, monitor, out);
	out->flags = call->arguments[3] ? END_TIMED : 0;
	// A virtual thread that is pinned parks its carrier, and has the blocker itself.
	if (is_parked(java))
		return locks_find_parked(
			jvm,
			vm_has(vm, "JavaThread::_vthread")
				? objects_root(vm, vm_get(vm, thread, "JavaThread::_vthread"))
				: threads_object(vm, thread),
			out);
	const struct frame *caller = java;
	while (caller < outermost && is_in_wait(caller))
		caller++;
	if (!monitor || !is_in(caller, "java.lang.Thread.join"))
		return false;
	out->kind = END_THREAD;
	out->holder = threads_tid(vm, threads_runner(jvm, monitor_object(vm, monitor)));
	return out->holder;
}

// Objects move and locks change hands, so an answer has to come out the same twice.
bool locks_find_holder(struct jvm *jvm, struct host *host, const struct frame *java,
		       const struct frame *outermost, const struct proc_syscall *call,
		       struct runtime_lock *out)
{
	struct runtime_lock again = *out;
	if (!find_holder(jvm, host, java, outermost, call, out) || host->remote->failed)
		return false;
	remote_forget(host->remote);
	if (!find_holder(jvm, host, java, outermost, call, &again) || host->remote->failed)
		return false;
	if (again.holder != out->holder)
		out->holder = 0;
	return again.flags == out->flags && text_equal(again.name, out->name);
}
