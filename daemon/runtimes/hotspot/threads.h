// HotSpot's threads. One that can run Java code is known by the address of its JavaThread.
#pragma once
#include "daemon/runtimes/hotspot/jvm.h"
#include "daemon/unwind/frame.h"

enum {
	THREADS_MOST = 1 << 15
};

struct java_threads {
	uint64_t *items;
	size_t count, capacity;
};

struct java_threads threads_list(const struct vm *vm, size_t most); // Newest first. Free its items.
pid_t threads_tid(const struct vm *vm, uint64_t thread);
uint64_t threads_object(const struct vm *vm, uint64_t thread); // Its java.lang.Thread.
// These two are given a java.lang.Thread, which may be virtual.
uint64_t threads_runner(struct jvm *jvm, uint64_t object); // The JavaThread that runs it, or 0.
uint64_t threads_java_id(struct jvm *jvm, uint64_t object);

// These are about the thread that is being looked at.

uint64_t threads_current(struct jvm *jvm, struct host *host); // Or 0.
// The frame pointer of the interpreted frame from which it left Java code, or 0.
uint64_t threads_last_java_fp(struct jvm *jvm, struct host *host);
char *threads_name(struct jvm *jvm, struct host *host); // Or NULL.
// For one that has no Java frames, and that the JVM started in the frame `entry`: finds its name.
void threads_identify(struct jvm *jvm, struct host *host, const struct frame *entry);
