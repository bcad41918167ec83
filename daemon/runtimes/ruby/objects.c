#include "daemon/runtimes/ruby/objects.h"
#include "common/alloc.h"
#include "common/text.h"
#include <sys/param.h>

enum {
	LONGEST_STRING = 1024,
	STRING_IS_APART = 1 << 13,
	ARRAY_IS_INSIDE = 1 << 13,
	CLASS_IS_SINGLETON = 1 << 13,
	CLASS_PERMANENT = 149, // Its lowest bit says that the path is no temporary one.
	OPERATOR_IDS = 256, // Higher ones have their scope in the low four bits.
	SYMBOLS_PER_ARRAY = 512,
};

// 0 for a number, nil or the like, which has no header.
static uint64_t flags_of(struct ruby_heap *heap, uint64_t object)
{
	return object < REMOTE_PAGE || object % 8 ? 0 : remote_word(heap->remote, object);
}

bool ruby_is_memo(struct ruby_heap *heap, uint64_t object, unsigned type)
{
	return (flags_of(heap, object) & MEMO_MASK) == type;
}

char *ruby_string(struct ruby_heap *heap, uint64_t object)
{
	uint64_t flags = flags_of(heap, object);
	if ((flags & OBJECT_TYPE_MASK) != OBJECT_STRING)
		return NULL;
	uint64_t length = remote_word(heap->remote, object + 16), bytes = object + 24;
	if (flags & STRING_IS_APART) {
		bytes = remote_word(heap->remote, bytes);
	} else if (!heap->layout->has_wide_slots) {
		length = flags >> 14 & 0x1f;
		bytes = object + 16;
	}
	// It need not end in a zero byte.
	length = MIN(length, LONGEST_STRING);
	AUTO(free) char *text = xcalloc(length + 1, 1);
	return remote_read(heap->remote, bytes, text, length) ? text_cut(text, LONGEST_STRING)
							      : NULL;
}

uint64_t ruby_item(struct ruby_heap *heap, uint64_t array, size_t index)
{
	uint64_t flags = flags_of(heap, array);
	if ((flags & OBJECT_TYPE_MASK) != OBJECT_ARRAY)
		return 0;
	uint64_t length = flags >> 15 & (heap->layout->has_wide_slots ? 0x7f : 3);
	uint64_t items = array + 16;
	if (!(flags & ARRAY_IS_INSIDE)) {
		length = remote_word(heap->remote, array + 16);
		items = remote_word(heap->remote, array + 32);
	}
	return index < length ? remote_word(heap->remote, items + 8 * index) : 0;
}

uint64_t ruby_data(struct ruby_heap *heap, uint64_t object, const char *type)
{
	if ((flags_of(heap, object) & OBJECT_TYPE_MASK) != OBJECT_DATA)
		return 0;
	uint64_t tagged = remote_word(heap->remote, object + heap->layout->data_type);
	uint64_t text = remote_word(heap->remote, tagged & ~(uint64_t)7);
	AUTO(free) char *name = remote_text(heap->remote, text, strlen(type) + 1);
	if (!name || !text_equal(name, type))
		return 0;
	bool is_inside = remote_word(heap->remote, object + 24) & heap->layout->data_is_inside;
	return is_inside ? object + 32 : remote_word(heap->remote, object + 32);
}

int ruby_descriptor(struct ruby_heap *heap, uint64_t io)
{
	bool is_file = (flags_of(heap, io) & OBJECT_TYPE_MASK) == OBJECT_FILE;
	uint64_t file = is_file ? remote_word(heap->remote, io + 16) : 0;
	return file ? (int)remote_uint(heap->remote, file + 16, 4) : -1;
}

char *ruby_symbol(struct ruby_heap *heap, uint64_t id)
{
	uint64_t serial = id < OPERATOR_IDS ? id : id >> 4;
	uint64_t arrays = remote_word(heap->remote, heap->symbols);
	uint64_t pairs = ruby_item(heap, arrays, serial / SYMBOLS_PER_ARRAY);
	return ruby_string(heap, ruby_item(heap, pairs, 2 * (serial % SYMBOLS_PER_ARRAY)));
}

char *ruby_method_prefix(struct ruby_heap *heap, uint64_t method)
{
	const struct ruby_layout *layout = heap->layout;
	if (!layout->class.path)
		return NULL;
	uint64_t owner = remote_word(heap->remote, method + METHOD_OWNER);
	uint64_t kind = flags_of(heap, owner) & (OBJECT_TYPE_MASK | CLASS_IS_SINGLETON);
	bool is_singleton = kind == (OBJECT_CLASS | CLASS_IS_SINGLETON);
	if (is_singleton)
		owner = remote_word(heap->remote, owner + layout->class.attached);
	uint64_t type = flags_of(heap, owner) & OBJECT_TYPE_MASK;
	if ((type != OBJECT_CLASS && type != OBJECT_MODULE) ||
	    !(remote_uint(heap->remote, owner + CLASS_PERMANENT, 1) & 1))
		return NULL;
	AUTO(free)
	char *path = ruby_string(heap, remote_word(heap->remote, owner + layout->class.path));
	return path ? xasprintf("%s%c", path, is_singleton ? '.' : '#') : NULL;
}
