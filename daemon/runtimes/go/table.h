// The table from which Go's runtime prints its own tracebacks. Stripping leaves it in place.
#pragma once
#include "daemon/elf/cursor.h"
#include <gelf.h>

enum {
	GO_WORD = sizeof(uint32_t)
};

// Indexes of words in _func.
enum {
	FUNCTION_NAME = 1,
	FUNCTION_FRAME_SIZES = 4,
	FUNCTION_FILES,
	FUNCTION_LINES,
	FUNCTION_PCDATA_COUNT,
	FUNCTION_UNIT
};

// What differs between releases. All but `module_funcdata` count words.
struct go_layout {
	uint8_t magic[GO_WORD + 2];
	size_t function_size, call_size, call_name, call_parent, module_funcdata;
};

struct go_table {
	const struct go_layout *layout;
	uint64_t text, function_count, instruction_size;
	struct cursor names, units, files, values, functions;
	struct cursor funcdata; // Empty if moduledata was not found: then no call shows as inlined.
};

// Borrows `elf`. Returns NULL unless it was built by Go 1.18 or later. Release it with free().
struct go_table *go_table_open(Elf *elf);

// Functions are in order of address. The one after the last has only a start.
uint64_t go_function_start(const struct go_table *table, size_t index);
struct cursor go_function(const struct go_table *table, size_t index); // Its _func.
// Reads a function's table of (change of value, change of address). Returns -1 for no value.
int32_t go_value_at(struct cursor changes, uint64_t instruction_size, uint64_t pc_offset);

static inline uint64_t go_word(struct cursor words, uint64_t index)
{
	return cursor_element(words, index, GO_WORD);
}
