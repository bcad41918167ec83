#include "daemon/runtimes/python/objects.h"
#include "common/hash.h"
#include "common/text.h"
#include <sys/param.h>

enum {
	WORD = 8,
	LONGEST_TEXT = 1024,
	LONGEST_BYTES = 1 << 20,
	MOST_ITEMS = 1 << 16,
	DIGIT_BITS = 30,
	LONGEST_CLASS_NAME = 40,
	MOST_BASES = 12,
	MOST_SET_SLOTS = 1 << 20,

	STRING_COMPACT = 1 << 5,
	STRING_ASCII = 1 << 6,
	TYPE_INLINE_VALUES = 1 << 2,
	TYPE_MANAGED_DICT = 1 << 4,
};

bool object_is(struct heap *heap, uint64_t object, uint64_t type)
{
	return object && object % WORD == 0 && object_field(heap, object, OBJECT_TYPE) == type;
}

static struct known_name *known_name(struct heap *heap, uint64_t address)
{
	return &heap->names[hash_word(0, address) % ARRAY_SIZE(heap->names)];
}

bool object_is_a(struct heap *heap, uint64_t object, const char *name)
{
	uint64_t type = object && object % WORD == 0 ? object_field(heap, object, OBJECT_TYPE) : 0;
	uint64_t wanted = hash_text(0, name);
	for (size_t i = 0; type && i < MOST_BASES; i++) {
		struct known_name *known = known_name(heap, type);
		if (known->address != type) {
			char text[LONGEST_CLASS_NAME + 1] = "";
			uint64_t at = object_field(heap, type, TYPE_NAME);
			for (size_t n = 0; n < LONGEST_CLASS_NAME && (!n || text[n - 1]); n++)
				text[n] = (char)remote_uint(heap->remote, at + n, 1);
			*known = (struct known_name){ type, hash_text(0, text),
						      object_field(heap, type, TYPE_BASE) };
		}
		if (known->hash == wanted)
			return true;
		type = known->base;
	}
	return false;
}

int64_t object_references(struct heap *heap, uint64_t object)
{
	if (!heap->layout.extra_header)
		return (int64_t)remote_uint(heap->remote, object, 4);
	// Those of the thread that made it, and those of the others above two flags.
	return (int64_t)remote_uint(heap->remote, object + 12, 4) +
	       (int64_t)heap_word(heap, object + 16) / 4;
}

char *object_text(struct heap *heap, uint64_t string)
{
	if (!object_is(heap, string, heap->types.string))
		return NULL;
	uint64_t length = MIN(object_field(heap, string, OBJECT_SIZE), LONGEST_TEXT);
	uint64_t state = object_field(heap, string, STRING_STATE);
	if (heap->layout.extra_header && heap->layout.minor >= 14)
		state >>= 6; // The two bits that come first have a whole byte.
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
	*size = MIN(object_field(heap, bytes, OBJECT_SIZE), LONGEST_BYTES);
	AUTO(free) uint8_t *copy = xmalloc(*size + 1);
	return remote_read(heap->remote, bytes + heap->layout.extra_header + BYTES_DATA, copy,
			   *size)
		       ? TAKE(copy)
		       : NULL;
}

// The number of digits had the sign until 3.12, which put the sign in the low bits.
static uint64_t count_digits(struct heap *heap, uint64_t integer, bool *negative)
{
	uint64_t size = object_field(heap, integer, OBJECT_SIZE);
	bool tagged = heap->layout.minor >= 12;
	*negative = tagged ? (size & 3) == 2 : size >> 63;
	return tagged ? size >> 3 : *negative ? -size : size;
}

bool object_fits_word(struct heap *heap, uint64_t integer)
{
	uint64_t digits = count_digits(heap, integer, &(bool){ false });
	uint64_t third = integer + heap->layout.extra_header + LONG_DIGITS + 2 * sizeof(uint32_t);
	return digits < 3 ||
	       (digits == 3 && !(remote_uint(heap->remote, third, 4) >> (63 - 2 * DIGIT_BITS)));
}

bool object_integer(struct heap *heap, uint64_t integer, int64_t *out)
{
	if (!object_is(heap, integer, heap->types.integer))
		return false;
	bool negative;
	uint64_t digits = count_digits(heap, integer, &negative), value = 0;
	uint64_t first = integer + heap->layout.extra_header + LONG_DIGITS;
	for (size_t i = 0; i < digits && i * DIGIT_BITS < 64; i++)
		value |= remote_uint(heap->remote, first + 4 * i, 4) << i * DIGIT_BITS;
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
		struct dict_item item;
		if (!remote_read(heap->remote, value_at - WORD, &item.key, WORD) ||
		    !remote_read(heap->remote, values ? values + i * WORD : value_at, &item.value,
				 WORD))
			break;
		if (item.key && item.value)
			PUSH(out, item);
	}
}

void object_items(struct heap *heap, uint64_t dict, struct dict_items *out)
{
	if (object_is(heap, dict, heap->types.dict))
		list_items(heap, object_field(heap, dict, DICT_KEYS),
			   object_field(heap, dict, DICT_VALUES), out);
}

bool object_members(struct heap *heap, uint64_t container, size_t most, struct objects *out)
{
	bool is_set = object_is(heap, container, heap->types.set);
	if (!is_set && !object_is(heap, container, heap->types.list))
		return false;
	// A set's slot is a member and its hash, which is -1 if the member was removed.
	size_t width = is_set ? 2 : 1;
	uint64_t count = is_set ? object_field(heap, container, SET_MASK) + 1
				: MIN(object_field(heap, container, OBJECT_SIZE), most);
	uint64_t table = object_field(heap, container, is_set ? SET_TABLE : LIST_ITEMS);
	uint64_t slots[REMOTE_PAGE];
	for (size_t done = 0, part; done < MIN(count, MOST_SET_SLOTS) && most; done += part) {
		part = MIN(count - done, ARRAY_SIZE(slots) / width);
		if (!remote_fetch(heap->remote, table + done * width * WORD, slots,
				  part * width * WORD))
			return false;
		for (const uint64_t *at = slots; at < slots + part * width && most; at += width) {
			if (!*at || (is_set && at[1] == UINT64_MAX))
				continue;
			PUSH(out, *at);
			most--;
		}
	}
	return true;
}

uint64_t object_first_in_deque(struct heap *heap, uint64_t deque)
{
	if (!object_is_a(heap, deque, "collections.deque") ||
	    !object_field(heap, deque, OBJECT_SIZE))
		return 0;
	return heap_word(heap, object_field(heap, deque, DEQUE_LEFT_BLOCK) +
				       WORD * (1 + object_field(heap, deque, DEQUE_LEFT_INDEX)));
}

// Takes `items`.
static uint64_t pick(struct heap *heap, struct dict_items items, const char *key)
{
	uint64_t value = 0, wanted = hash_text(0, key);
	for (size_t i = 0; i < items.count && !value; i++) {
		struct known_name *known = known_name(heap, items.items[i].key);
		if (known->address != items.items[i].key) {
			AUTO(free) char *text = object_text(heap, items.items[i].key);
			*known =
				(struct known_name){ items.items[i].key, hash_text(0, text ?: "") };
		}
		if (known->hash == wanted)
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
static uint64_t bare_values(struct heap *heap, uint64_t instance, uint64_t dict, uint64_t type)
{
	if (heap->layout.minor == 12)
		return dict & 1 ? dict + 1 : 0;
	if (dict)
		return 0;
	if (heap->layout.minor == 11)
		return heap_word(heap, instance - 32);
	bool is_inline = object_field(heap, type, TYPE_FLAGS) & TYPE_INLINE_VALUES;
	return is_inline ? instance + object_field(heap, type, TYPE_BASIC_SIZE) : 0;
}

void object_attributes(struct heap *heap, uint64_t instance, struct dict_items *out)
{
	uint64_t type = object_field(heap, instance, OBJECT_TYPE);
	uint64_t flags = object_field(heap, type, TYPE_FLAGS);
	bool managed = heap->layout.shared_keys && (flags & TYPE_MANAGED_DICT);
	uint64_t dict =
		heap_word(heap, managed ? instance - 24 + heap->layout.extra_header
					: instance + object_field(heap, type, TYPE_DICT_OFFSET));
	uint64_t values = managed ? bare_values(heap, instance, dict, type) : 0;
	if (values)
		list_items(heap, heap_word(heap, type + heap->layout.shared_keys), values, out);
	else
		object_items(heap, dict, out);
}

uint64_t object_attribute(struct heap *heap, uint64_t instance, const char *name)
{
	struct dict_items items = { 0 };
	if (instance)
		object_attributes(heap, instance, &items);
	return pick(heap, items, name);
}
