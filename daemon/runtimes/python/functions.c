#include "daemon/runtimes/python/functions.h"
#include "common/hash.h"
#include "daemon/runtimes/python/lines.h"

enum {
	MOST_FUNCTIONS = 16384,
};

static void function_clear(struct python_function *function)
{
	FOR_EACH(label, &function->labels)
		label_unref(*label);
	free(function->labels.items);
	free(function->name);
	free(function->file);
	free(function->lines);
	free(function->handlers);
}
#define function_clear_auto function_clear

void functions_clear(struct map *table)
{
	MAP_EACH(struct python_function, function, table)
		function_clear(function);
	map_clear(table);
}

// Reads as much as tells one code object from another. The name has to be among it: code that is
// compiled over and over gets the same addresses for all of its parts.
static bool read_head(struct heap *heap, uint64_t address, struct python_function *function)
{
	const struct python_layout *layout = &heap->layout;
	if (!object_is(heap, address, heap->types.code))
		return false;
	uint64_t name = heap_word(heap, address + layout->code.name);
	uint64_t file = heap_word(heap, address + layout->code.file);
	uint64_t lines = heap_word(heap, address + layout->code.lines);
	*function = (struct python_function){
		.address = address,
		.first_line = (int)remote_uint(heap->remote, address + layout->code.first_line, 4),
		.argument_count =
			remote_uint(heap->remote, address + layout->code.argument_count, 4),
		.local_count = remote_uint(heap->remote, address + layout->code.local_count, 4),
		.size = layout->code.bytecode
				? 2 * (int64_t)(uint32_t)object_field(heap, address, OBJECT_SIZE)
				: INT32_MAX,
		.is_shim = name == file,
		.name = object_text(heap, name),
	};
	function->signature = hash_text(HASH(file, lines, function->first_line), function->name);
	return function->name;
}

static bool read_rest(struct heap *heap, struct python_function *function)
{
	uint64_t file = heap_word(heap, function->address + heap->layout.code.file);
	uint64_t lines = heap_word(heap, function->address + heap->layout.code.lines);
	function->file = object_text(heap, file);
	function->lines = object_bytes(heap, lines, &function->lines_size);
	const struct python_layout *layout = &heap->layout;
	uint64_t code = function->address;
	function->stack_size = remote_uint(heap->remote, code + layout->code.stack_size, 4);
	if (layout->code.handlers) {
		function->slot_count = remote_uint(heap->remote, code + layout->code.slot_count, 4);
		function->handlers =
			object_bytes(heap, heap_word(heap, code + layout->code.handlers),
				     &function->handlers_size);
	}
	return function->file && function->lines;
}

struct python_function *functions_find(struct map *table, struct heap *heap, uint64_t address,
				       int64_t since_us, int64_t now_us)
{
	struct python_function *known = MAP_FIND(table, address);
	if (known && known->checked_us >= since_us)
		return known;
	AUTO(function_clear) struct python_function fresh = { 0 };
	if (!read_head(heap, address, &fresh))
		return NULL;
	if (!known || known->signature != fresh.signature) {
		if (!read_rest(heap, &fresh))
			return NULL;
		if (!known && table->count >= MOST_FUNCTIONS)
			functions_clear(table);
		known = known ?: MAP_ADD(table, address, struct python_function);
		struct python_function stale = *known;
		*known = fresh;
		fresh = stale;
	}
	known->checked_us = now_us;
	return known;
}

struct label *functions_label(struct python_function *function, int minor, int64_t offset)
{
	int line = python_line(minor, function->lines, function->lines_size, function->first_line,
			       offset);
	FOR_EACH(label, &function->labels)
		if ((*label)->line == line)
			return *label;
	struct label *label = label_new(function->name, function->file, line);
	PUSH(&function->labels, label);
	return label;
}
