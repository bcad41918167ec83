#include "daemon/runtimes/python/objects.h"
#include "common/text.h"
#include <sys/param.h>

enum {
	WORD = 8,
	LONGEST_TEXT = 1024,
	LONGEST_BYTES = 1 << 20,
	MOST_ITEMS = 1 << 16,
	DIGIT_BITS = 30,

	STRING_COMPACT = 1 << 5,
	STRING_ASCII = 1 << 6,
	TYPE_INLINE_VALUES = 1 << 2,
	TYPE_MANAGED_DICT = 1 << 4,
};

bool object_is(struct heap *heap, uint64_t object, uint64_t type)
{
	return object && object % WORD == 0 && heap_word(heap, object + OBJECT_TYPE) == type;
}

char *object_text(struct heap *heap, uint64_t string)
{
	if (!object_is(heap, string, heap->types.string))
		return NULL;
	uint64_t length = MIN(heap_word(heap, string + OBJECT_SIZE), LONGEST_TEXT);
	uint64_t state = remote_uint(heap->remote, string + STRING_STATE, 1);
	size_t width = state >> 2 & 7;
	size_t data = state & STRING_ASCII ? heap->layout.ascii_data : heap->layout.compact_data;
	uint8_t points[4 * LONGEST_TEXT];
	if (!(state & STRING_COMPACT) || width > 4 ||
	    !remote_read(heap->remote, string + data, points, length * width))
		return NULL;
	char text[4 * LONGEST_TEXT], *end = text;
	for (size_t i = 0; i < length; i++) {
		uint32_t point = 0;
		memcpy(&point, points + i * width, width);
		// A file name that is not UTF-8 has its raw bytes in these surrogates.
		if (point >= 0xdc80 && point <= 0xdcff)
			*end++ = (char)point;
		else
			end = text_put_utf8(end, point);
	}
	return (length < LONGEST_TEXT ? xstrndup : text_cut)(text, end - text);
}

uint8_t *object_bytes(struct heap *heap, uint64_t bytes, size_t *size)
{
	if (!object_is(heap, bytes, heap->types.bytes))
		return NULL;
	*size = MIN(heap_word(heap, bytes + OBJECT_SIZE), LONGEST_BYTES);
	AUTO(free) uint8_t *copy = xmalloc(*size + 1);
	return remote_read(heap->remote, bytes + BYTES_DATA, copy, *size) ? TAKE(copy) : NULL;
}

bool object_integer(struct heap *heap, uint64_t integer, int64_t *out)
{
	if (!object_is(heap, integer, heap->types.integer))
		return false;
	// The number of digits had the sign until 3.12, which put the sign in the low bits.
	uint64_t size = heap_word(heap, integer + OBJECT_SIZE), value = 0;
	bool tagged = heap->layout.minor >= 12;
	bool negative = tagged ? (size & 3) == 2 : size >> 63;
	uint64_t digits = tagged ? size >> 3 : negative ? -size : size;
	for (size_t i = 0; i < digits && i * DIGIT_BITS < 64; i++)
		value |= remote_uint(heap->remote, integer + LONG_DIGITS + 4 * i, 4)
			 << i * DIGIT_BITS;
	*out = (int64_t)(negative ? -value : value);
	return true;
}

// The array of a dict's entries, each of which ends in a key and a value.
struct entries {
	uint64_t first, count;
	size_t size;
};

static struct entries find_entries(struct heap *heap, uint64_t keys)
{
	if (heap->layout.minor < 11) {
		uint64_t slots = heap_word(heap, keys + 8);
		size_t slot_size = slots <= UINT8_MAX ? 1 : slots <= UINT16_MAX ? 2 : 4;
		return (struct entries){ keys + 40 + slots * slot_size, heap_word(heap, keys + 32),
					 3 * (size_t)WORD };
	}
	uint64_t index_bytes = UINT64_C(1) << remote_uint(heap->remote, keys + 9, 1) % 64;
	size_t words = remote_uint(heap->remote, keys + 10, 1) ? 2 : 3; // Strings need no hash.
	return (struct entries){ keys + 32 + index_bytes, heap_word(heap, keys + 24),
				 words * WORD };
}

// Instances of one class share their keys, and then each has an array of `values`.
static void list_items(struct heap *heap, uint64_t keys, uint64_t values, struct dict_items *out)
{
	struct entries entries = find_entries(heap, keys);
	if (values && heap->layout.minor >= 13)
		values += WORD;
	for (uint64_t i = 0; i < MIN(entries.count, MOST_ITEMS); i++) {
		uint64_t value_at = entries.first + (i + 1) * entries.size - WORD;
		struct dict_item item = { heap_word(heap, value_at - WORD),
					  heap_word(heap, values ? values + i * WORD : value_at) };
		if (item.key && item.value)
			PUSH(out, item);
	}
}

void object_items(struct heap *heap, uint64_t dict, struct dict_items *out)
{
	if (object_is(heap, dict, heap->types.dict))
		list_items(heap, heap_word(heap, dict + DICT_KEYS),
			   heap_word(heap, dict + DICT_VALUES), out);
}

// Takes `items`.
static uint64_t pick(struct heap *heap, struct dict_items items, const char *key)
{
	uint64_t value = 0;
	for (size_t i = 0; i < items.count && !value; i++) {
		AUTO(free) char *text = object_text(heap, items.items[i].key);
		if (text_equal(text, key))
			value = items.items[i].value;
	}
	free(items.items);
	return value;
}

uint64_t object_item(struct heap *heap, uint64_t dict, const char *key)
{
	struct dict_items items = { 0 };
	object_items(heap, dict, &items);
	return pick(heap, items, key);
}

// Since 3.11 an instance has only values until something asks for its dict. 0 if it has a dict.
static uint64_t bare_values(struct heap *heap, uint64_t instance, uint64_t dict, uint64_t flags)
{
	if (heap->layout.minor == 12)
		return dict & 1 ? dict + 1 : 0;
	if (dict)
		return 0;
	if (heap->layout.minor == 11)
		return heap_word(heap, instance - 32);
	return flags & TYPE_INLINE_VALUES ? instance + 16 : 0;
}

uint64_t object_attribute(struct heap *heap, uint64_t instance, const char *name)
{
	uint64_t type = heap_word(heap, instance + OBJECT_TYPE);
	uint64_t flags = heap_word(heap, type + TYPE_FLAGS);
	bool managed = heap->layout.shared_keys && (flags & TYPE_MANAGED_DICT);
	uint64_t dict =
		heap_word(heap, managed ? instance - 24
					: instance + heap_word(heap, type + TYPE_DICT_OFFSET));
	uint64_t values = managed ? bare_values(heap, instance, dict, flags) : 0;
	if (!values)
		return object_item(heap, dict, name);
	struct dict_items items = { 0 };
	list_items(heap, heap_word(heap, type + heap->layout.shared_keys), values, &items);
	return pick(heap, items, name);
}
