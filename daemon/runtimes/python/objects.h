// Reading Python objects out of a process. Each function checks the type of what it is given, and
// gives nothing if that is wrong: the object may have been freed since its address was read.
#pragma once
#include "common/alloc.h"
#include "daemon/runtimes/python/layout.h"

struct heap {
	struct python_layout layout;
	uint64_t runtime; // The address of _PyRuntime.
	struct {
		uint64_t code, string, bytes, integer, real, dict, module, cell, set, list;
	} types;
	uint64_t none;
	// Hashes of the names that have been read during this call, by their address.
	struct known_name {
		uint64_t address, hash;
		uint64_t base; // Of a class.
	} names[256];
	struct remote *remote; // The host's, during a call.
};

struct dict_item {
	uint64_t key, value;
};

struct dict_items {
	struct dict_item *items;
	size_t count, capacity;
};

struct objects {
	uint64_t *items;
	size_t count, capacity;
};

static inline uint64_t heap_word(struct heap *heap, uint64_t address)
{
	return remote_word(heap->remote, address);
}

// For the offsets that layout.h has as constants.
static inline uint64_t object_field(struct heap *heap, uint64_t object, size_t offset)
{
	return heap_word(heap, object + heap->layout.extra_header + offset);
}

bool object_is(struct heap *heap, uint64_t object, uint64_t type);
// Whether its class or a base has this name. Only one that is written in C has its module in it.
bool object_is_a(struct heap *heap, uint64_t object, const char *name);
int64_t object_references(struct heap *heap, uint64_t object);
char *object_text(struct heap *heap, uint64_t string); // UTF-8, or NULL.
uint8_t *object_bytes(struct heap *heap, uint64_t bytes, size_t *size); // Or NULL.
// The low 64 bits of an int.
bool object_integer(struct heap *heap, uint64_t integer, int64_t *out);
bool object_fits_word(struct heap *heap, uint64_t integer); // Whether that is all of it.

// Appends a dict's items.
void object_items(struct heap *heap, uint64_t dict, struct dict_items *out);
void object_attributes(struct heap *heap, uint64_t instance, struct dict_items *out);
// Appends the first members of a list or a set. False if they could not be read.
bool object_members(struct heap *heap, uint64_t container, size_t most, struct objects *out);
// These give 0 if there is no such thing.
uint64_t object_first_in_deque(struct heap *heap, uint64_t deque);
uint64_t object_item(struct heap *heap, uint64_t dict, const char *key);
uint64_t object_attribute(struct heap *heap, uint64_t instance, const char *name);
