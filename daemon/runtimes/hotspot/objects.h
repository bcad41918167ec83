// Objects in the Java heap. The collector may move one at any moment, so each is checked to be of
// the class that it should be, and a caller that must be sure reads twice.
#pragma once
#include "daemon/runtimes/hotspot/vm.h"

// All zero is empty.
struct objects {
	struct map
		classes; // Those of the JDK that have been met, by name. They are never unloaded.
	struct map fields; // Offsets, by "class.field".
};

void objects_clear(struct objects *objects);

// The object that a root outside the heap refers to, or 0.
uint64_t objects_root(const struct vm *vm, uint64_t slot);
uint64_t objects_class(const struct vm *vm, uint64_t object);
// The address of a field such as "java.lang.Thread.name". 0 unless the object is of that class,
// which must be one of the JDK's.
uint64_t objects_field(struct objects *objects, const struct vm *vm, uint64_t object,
		       const char *field);
// The object that such a field refers to, or 0.
uint64_t objects_follow(struct objects *objects, const struct vm *vm, uint64_t object,
			const char *field);
// The start of a java.lang.String, or NULL.
char *objects_string(struct objects *objects, const struct vm *vm, uint64_t string);
