// Reading Python objects out of a process. Each function checks the type of what it is given, and
// gives nothing if that is wrong: the object may have been freed since its address was read.
#pragma once
#include "common/alloc.h"
#include "daemon/runtimes/python/layout.h"

struct heap {
	struct python_layout layout;
	uint64_t runtime; // The address of _PyRuntime.
	struct {
		uint64_t code, string, bytes, integer, real, dict, module;
	} types;
	struct remote *remote; // The host's, during a call.
};

struct dict_item {
	uint64_t key, value;
};

struct dict_items {
	struct dict_item *items;
	size_t count, capacity;
};

static inline uint64_t heap_word(struct heap *heap, uint64_t address)
{
	return remote_word(heap->remote, address);
}

bool object_is(struct heap *heap, uint64_t object, uint64_t type);
char *object_text(struct heap *heap, uint64_t string); // UTF-8, or NULL.
uint8_t *object_bytes(struct heap *heap, uint64_t bytes, size_t *size); // Or NULL.
// The low 64 bits of an int.
bool object_integer(struct heap *heap, uint64_t integer, int64_t *out);

// Appends a dict's items.
void object_items(struct heap *heap, uint64_t dict, struct dict_items *out);
// These two give 0 if there is no such thing.
uint64_t object_item(struct heap *heap, uint64_t dict, const char *key);
uint64_t object_attribute(struct heap *heap, uint64_t instance, const char *name);
