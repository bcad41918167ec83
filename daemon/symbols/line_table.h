// One unit's part of .debug_line: its file names, and the line of each address.
//
// libdw merges all of a unit's sequences into one sorted array. That is most of the cost of a cold
// lookup, and it mixes the rows of functions that the linker discarded into those of real code.
#pragma once
#include "daemon/elf/cursor.h"
#include "daemon/elf/intervals.h"
#include "daemon/symbols/symbols.h"

struct line_sections {
	struct cursor line, line_str, str;
};

// Reads the header at `offset`. A table that cannot be read knows nothing. It borrows the bytes of
// the sections, and `compile_dir`, which may be NULL.
struct line_table *line_table_read(const struct line_sections *sections, uint64_t offset,
				   const char *compile_dir);
void line_table_free(struct line_table *table); // Accepts NULL.

// A file's path without "." and "..", owned by the table; or NULL. Accepts a NULL table.
const char *line_table_file(struct line_table *table, uint64_t index);
// Sets the frame's file and line if they are known. Sequences that begin outside `code` are
// ignored. Accepts a NULL table.
void line_table_find(struct line_table *table, const struct intervals *code, uint64_t address,
		     struct source_frame *frame);
