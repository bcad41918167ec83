// What is kept about one JVM, and about each of its threads.
#pragma once
#include "daemon/runtimes/hotspot/blobs.h"
#include "daemon/runtimes/hotspot/objects.h"
#include <string.h>

#define JAVA_MODULE "[java]"
#define VM_THREAD_NAME "VM Thread" // The one that calls for safepoints.

struct jvm {
	struct vm vm;
	struct blobs blobs;
	struct objects objects;
	struct map threads; // The JavaThread that each tid was last seen to have.
	// The ids of the virtual threads that have left their carriers with monitors, by
	// locks_key().
	struct map frozen_locks;
	struct module *module;
	struct map markers; // Labels, by their text.
	enum {
		JVM_UNREAD,
		JVM_UNKNOWN,
		JVM_STARTING,
		JVM_READY
	} state;
};

struct jvm_thread {
	uint64_t java; // Its JavaThread, or 0.
	int64_t sought_us;
	char own_name[64]; // Of one that works for the JVM itself.
};

// NULL if `pc` is not in generated code. It lasts until the next tick.
static inline struct blob *jvm_blob(struct jvm *jvm, uint64_t pc)
{
	return blobs_find(&jvm->blobs, &jvm->vm, pc);
}

// A frame of pmpd's own. Borrowed.
static inline struct label *jvm_marker(struct jvm *jvm, const char *text)
{
	struct label **label = map_get(&jvm->markers, text, strlen(text), sizeof(struct label *));
	*label = *label ?: label_new(text, NULL, 0);
	return *label;
}
