// What a sleeping thread of the JVM waits for, and who has it.
#pragma once
#include "daemon/runtimes/hotspot/jvm.h"
#include "daemon/runtimes/provider.h"

// Stands for an object wherever it is moved, or 0 if no thread has had to wait for its monitor.
uint64_t locks_key(const struct vm *vm, uint64_t object);
// A JavaThread that runs on while a safepoint waits for it, or 0.
uint64_t locks_find_straggler(const struct vm *vm);
// `java` is the innermost Java frame. Returns the name of a frame that says what the JVM itself
// makes the thread wait for, or NULL. This is cheap enough for every sample.
const char *locks_describe(struct jvm *jvm, struct host *host, const struct frame *java,
			   const struct proc_syscall *call);
// Here `java` may be NULL, and `outermost` is the last of the thread's frames.
bool locks_find_holder(struct jvm *jvm, struct host *host, const struct frame *java,
		       const struct frame *outermost, const struct proc_syscall *call,
		       struct runtime_lock *out);
// These two are given a java.lang.Thread: one that is parked, and a virtual one that has left its
// carrier to wait for a monitor.
bool locks_find_parked(struct jvm *jvm, uint64_t object, struct runtime_lock *out);
bool locks_find_unmounted(struct jvm *jvm, uint64_t object, struct runtime_lock *out);
