#include "daemon/runtimes/v8/tagged.h"
#include "common/hash.h"
#include "common/text.h"
#include <sys/param.h>

enum {
	MAP_TYPE = 12,
	ARRAY_LENGTH = 8,
	ARRAY_START = 16,
	LONGEST_BYTES = 4 << 20,

	STRING_LENGTH = 12,
	// Its characters, its first half, the string that it is part of, or its resource.
	STRING_FIRST = 16,
	// Its second half, where the part begins, or the resource's characters.
	STRING_SECOND = 24,
	RESOURCE_CHARACTERS = 8,
	DEEPEST_STRING = 64,

	// A string's type is made of these.
	STRING_FLAT = 0,
	STRING_CONS = 1,
	STRING_EXTERNAL = 2,
	STRING_SLICED = 3,
	STRING_THIN = 5,
	STRING_FORM = 7,
	STRING_ONE_BYTE = 8,
	STRING_UNCACHED = 16,
	STRING_TYPES = 128,
};

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
	return v8_is_object(object) ? remote_word(heap->remote, object - 1 + offset) : 0;
}

int v8_type(const struct v8_heap *heap, uint64_t value)
{
	// Every object begins with its map, and the map of the maps' map is itself.
	uint64_t map = v8_field(heap, value, 0), meta = v8_field(heap, map, 0);
	uint64_t root = v8_field(heap, meta, 0);
	if (!v8_is_object(root) || v8_field(heap, root, 0) != root)
		return -1;
	return (uint16_t)v8_field(heap, map, MAP_TYPE);
}

uint64_t v8_fingerprint(const struct v8_heap *heap, uint64_t object)
{
	uint8_t bytes[64];
	remote_read(heap->remote, object - 1, bytes, sizeof bytes);
	return hash_bytes(HASH(object), bytes, sizeof bytes);
}

size_t v8_length(const struct v8_heap *heap, uint64_t array)
{
	uint64_t length = v8_field(heap, array, ARRAY_LENGTH);
	return v8_is_integer(length) ? length >> 32 : 0;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int64_t index)
{
	if ((size_t)index >= v8_length(heap, array))
		return 0;
	return v8_field(heap, array, ARRAY_START + V8_WORD * index) & ~UINT64_C(2);
}

uint8_t *v8_bytes(const struct v8_heap *heap, uint64_t array, int start, struct cursor *out)
{
	size_t size = v8_length(heap, array);
	uint8_t *bytes = size && size <= LONGEST_BYTES ? xmalloc(size) : NULL;
	bool read = bytes && remote_fetch(heap->remote, array - 1 + start, bytes, size);
	*out = cursor_over(bytes, read ? size : 0);
	return bytes;
}

int64_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
	int type = v8_type(heap, string);
	if (type < 0 || type >= STRING_TYPES)
		return -1;
	return (int64_t)remote_uint(heap->remote, string - 1 + STRING_LENGTH, 4);
}

static bool read_units(const struct v8_heap *heap, uint64_t address, bool one_byte, size_t from,
		       size_t count, uint16_t *out)
{
	size_t width = one_byte ? 1 : 2;
	if (!(count > V8_LONGEST_NAME ? remote_fetch : remote_read)(
		    heap->remote, address + from * width, out, count * width))
		return false;
	for (size_t i = count; one_byte && i--;)
		out[i] = ((uint8_t *)out)[i];
	return true;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static bool read_string(const struct v8_heap *heap, uint64_t string, size_t from, size_t count,
			uint16_t *out, int depth)
{
	if (!count)
		return true;
	if (depth > DEEPEST_STRING || (int64_t)(from + count) > v8_string_length(heap, string))
		return false;
	int type = v8_type(heap, string);
	if ((type & STRING_FORM) == STRING_FLAT)
		return read_units(heap, string - 1 + STRING_FIRST, type & STRING_ONE_BYTE, from,
				  count, out);
	uint64_t first = v8_field(heap, string, STRING_FIRST);
	uint64_t second = v8_field(heap, string, STRING_SECOND);
	switch (type & STRING_FORM) {
	case STRING_EXTERNAL:
		if (type & STRING_UNCACHED)
			second = remote_word(heap->remote, first + RESOURCE_CHARACTERS);
		return second && read_units(heap, second, type & STRING_ONE_BYTE, from, count, out);
	case STRING_SLICED:
		return read_string(heap, first, from + (second >> 32), count, out, depth + 1);
	case STRING_THIN:
		return read_string(heap, first, from, count, out, depth + 1);
	case STRING_CONS: {
		size_t half = MAX(v8_string_length(heap, first), 0);
		size_t part = from < half ? MIN(count, half - from) : 0;
		return read_string(heap, first, from, part, out, depth + 1) &&
		       read_string(heap, second, from + part - half, count - part, out + part,
				   depth + 1);
	}
	default:
		return false;
	}
}

bool v8_string_read(const struct v8_heap *heap, uint64_t string, size_t from, size_t count,
		    uint16_t *out)
{
	return read_string(heap, string, from, count, out, 0);
}

char *v8_string_text(const struct v8_heap *heap, uint64_t string, size_t limit)
{
	int64_t length = v8_string_length(heap, string);
	if (length < 0)
		return NULL;
	size_t count = MIN((size_t)length, limit);
	AUTO(free) uint16_t *units = xcalloc(count + 1, sizeof *units);
	if (!v8_string_read(heap, string, 0, count, units))
		return NULL;
	AUTO(free) char *text = xmalloc(3 * count + 1);
	char *end = text;
	for (size_t i = 0; i < count; i++) {
		uint32_t point = units[i];
		if (point >> 10 == 0xd800 >> 10 && units[i + 1] >> 10 == 0xdc00 >> 10)
			point = 0x10000 + ((point & 0x3ff) << 10 | (units[++i] & 0x3ff));
		end = text_put_utf8(end, point);
	}
	*end = '\0';
	return count < (size_t)length ? text_cut(text, count) : TAKE(text);
}
