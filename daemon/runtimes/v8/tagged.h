// Objects on V8's heap. A value is tagged: a small integer in its high half if the low bit is
// clear, and otherwise one more than an object's address. What cannot be read is 0, of no type.
#pragma once
#include "daemon/runtimes/v8/release.h"

enum {
	V8_WORD = 8,
	V8_LONGEST_NAME = 1024,
};

struct v8_heap {
	struct remote *remote;
	struct v8_release release;
};

static inline bool v8_is_integer(uint64_t value)
{
	return !(uint32_t)value;
}

static inline int32_t v8_integer(uint64_t value)
{
	return (int32_t)(value >> 32);
}

static inline bool v8_is_object(uint64_t value)
{
	return value % V8_WORD == 1 && !(value >> 48);
}

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset);
// -1 if it is no object, as when the collector has moved it.
int v8_type(const struct v8_heap *heap, uint64_t value);
// Changes with any of the object's first 64 bytes.
uint64_t v8_fingerprint(const struct v8_heap *heap, uint64_t object);

// For arrays of values and of bytes, and bytecode.
size_t v8_length(const struct v8_heap *heap, uint64_t array);
// Of an array of values. A weak reference is given as a strong one.
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index);
// Copies an array of bytes that begin at offset `start`. The cursor is empty if that fails.
uint8_t *v8_bytes(const struct v8_heap *heap, uint64_t array, int start, struct cursor *out);

// In UTF-16 units. -1 if it is no string.
int64_t v8_string_length(const struct v8_heap *heap, uint64_t string);
bool v8_string_read(const struct v8_heap *heap, uint64_t string, size_t from, size_t count,
		    uint16_t *out);
// As UTF-8, cut after `limit` units. NULL if it is no string.
char *v8_string_text(const struct v8_heap *heap, uint64_t string, size_t limit);
