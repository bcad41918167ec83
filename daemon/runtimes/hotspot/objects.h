// Objects in the Java heap. The collector may move one at any moment, so each is checked to be of
// the class that it should be, and a caller that must be sure reads twice.
#pragma once
#include "daemon/runtimes/hotspot/vm.h"

// All zero is empty.
struct objects {
	struct map
		classes; // Those of the JDK that have been met, by name. They are never unloaded.
	struct map fields; // Offsets, by "class.field".
	uint64_t newest_class; // Those that the JDK had loaded up to this one have been looked at.
};

struct object_array {
	uint64_t data, length, unit; // `unit` is the bytes of each element.
};

void objects_clear(struct objects *objects);

// The object that a root outside the heap refers to, or 0.
uint64_t objects_root(const struct vm *vm, uint64_t slot);
// The same for a field or an element of an array.
uint64_t objects_reference(const struct vm *vm, uint64_t slot);
struct object_array objects_array(const struct vm *vm, uint64_t array); // Empty if it is none.
uint64_t objects_class(const struct vm *vm, uint64_t object);
// The address of a field such as "java.lang.Thread.name". 0 unless the object is of that class,
// which must be one of the JDK's. The name "+" is for the last field that the JVM has added.
uint64_t objects_field(struct objects *objects, const struct vm *vm, uint64_t object,
		       const char *field);
// The object that such a field refers to, or 0.
uint64_t objects_follow(struct objects *objects, const struct vm *vm, uint64_t object,
			const char *field);
// These two are for the JDK's classes that have "Thread" in their names, and give 0 until they are
// loaded. The second gives the object that a static field refers to.
uint64_t objects_find_class(struct objects *objects, const struct vm *vm, const char *name);
uint64_t objects_static(struct objects *objects, const struct vm *vm, const char *field);
// The start of a java.lang.String, or NULL.
char *objects_string(struct objects *objects, const struct vm *vm, uint64_t string);
