// Reading little-endian values from untrusted bytes. A read past the end gives zero and sets
// `failed`, which stays set, so a parser need only check once it has read a whole record.
#pragma once
#include "common/macros.h"
#include <string.h>

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	const uint8_t *at = bytes ? bytes : (const void *)"";
	return (struct cursor){ at, at + (bytes ? size : 0) };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

// Steps over `size` bytes and returns the first, or NULL if there are fewer.
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
	if (size > cursor_left(cursor)) {
		cursor->at = cursor->end;
		cursor->failed = true;
		return NULL;
	}
	cursor->at += size;
	return cursor->at - size;
}

// A cursor that is `offset` bytes further on.
static inline struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

// Steps over `size` bytes and returns a cursor over just those.
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	struct cursor part = cursor_over(cursor_take(cursor, size), size);
	part.failed = cursor->failed;
	return part;
}

// Fills in a struct, which may not be aligned where it is.
static inline bool cursor_copy(struct cursor *cursor, void *out, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	return bytes && memcpy(out, bytes, size);
}

// An integer of at most 8 bytes.
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;
	const uint8_t *bytes = cursor_take(cursor, size);
	if (bytes && size <= sizeof value)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_uint(cursor, 1);
		value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	cursor->failed = true;
	return 0;
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	const uint8_t *first = cursor->at;
	uint64_t value = cursor_uleb(cursor);
	size_t bits = 7 * (size_t)(cursor->at - first);
	if (bits && bits < 64 && value >> (bits - 1))
		value |= UINT64_MAX << bits;
	return (int64_t)value;
}

// The `index`th integer of an array that begins at the cursor, or 0 if it is not that long.
static inline uint64_t cursor_element(struct cursor array, uint64_t index, size_t size)
{
	if (index >= cursor_left(&array) / size)
		return 0;
	array.at += index * size;
	return cursor_uint(&array, size);
}

// Text that ends in NUL, or NULL if it does not end.
static inline const char *cursor_text(struct cursor *cursor)
{
	size_t length = strnlen((const char *)cursor->at, cursor_left(cursor));
	return (const char *)cursor_take(cursor, length + 1);
}

static inline const char *cursor_text_at(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor_text(&cursor);
}
