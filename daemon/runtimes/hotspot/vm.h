// HotSpot's description of itself. For its own debugger it exports tables of its C++ types, fields
// and constants, and stripping leaves them in. Everything here goes by the names in those tables.
//
// A name may list alternatives, as "New::_name|Old::_name". To use one that this JVM lacks counts
// as a failed read.
#pragma once
#include "common/map.h"
#include "daemon/runtimes/host.h"

// How a reference or a class pointer is made from 32 bits or fewer.
struct narrowing {
	uint64_t base, shift;
};

// What the options and the size of the heap have made of objects.
struct heap_format {
	bool is_zgc, is_shenandoah, has_narrow_references;
	uint64_t header_size; // An array has its length just after it.
	struct narrowing references, classes;
};

struct vm {
	struct remote *remote; // These two are set at the start of each call to the provider.
	int64_t now_us;
	struct map entries;
	int version; // Such as 8 or 21.
	struct heap_format heap;
};

// False if the tables cannot be read, or are those of a version that is not known.
bool vm_load(struct vm *vm, const struct mapping *libjvm);
// Fills in `heap`. False if the JVM has not got far enough with its start.
bool vm_read_heap_format(struct vm *vm);
void vm_clear(struct vm *vm);

bool vm_has(const struct vm *vm, const char *name);
// A field's offset, a static field's address, a type's size, or a constant.
uint64_t vm_value(const struct vm *vm, const char *name);
// The unsigned value of a field. `object` is 0 for a static one.
uint64_t vm_get(const struct vm *vm, uint64_t object, const char *name);
// Whether this JVM has the option, such as "UseZGC", and it is on.
bool vm_option(const struct vm *vm, const char *name);

// These two cut the text to fit.
void vm_string(const struct vm *vm, uint64_t address, char *out, size_t size);
void vm_symbol(const struct vm *vm, uint64_t symbol, char *out, size_t size);
// Where a constant pool keeps entry `index`.
uint64_t vm_pool_slot(const struct vm *vm, uint64_t pool, uint64_t index);
// As Java spells it, but without the numbers that make a generated class's differ in each run.
void vm_class_name(const struct vm *vm, uint64_t class, char *out, size_t size);
// Reads a number in HotSpot's packed form, UNSIGNED5, and moves *address past it.
uint32_t vm_packed(const struct vm *vm, uint64_t *address);
