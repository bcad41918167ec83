// The entries of .eh_frame and .debug_frame. They also say where functions begin and end, which
// stripping leaves in place. Once read, a table never changes.
#pragma once
#include "daemon/elf/image.h"

struct unwind_entry {
	uint64_t start, end; // The code that it covers.
	// Two programs of DW_CFA operations: one shared by many entries, then its own.
	struct cursor initial, program;
	uint64_t code_factor, return_register;
	int64_t data_factor;
	bool is_signal_frame;
};

// A file without tables, or with ones beyond all reason, gives an empty table.
struct unwind_table *unwind_table_read(const struct image *image);
void unwind_table_free(struct unwind_table *table); // Accepts NULL.
DEFINE_AUTO(struct unwind_table *, unwind_table_free)

bool unwind_table_find(const struct unwind_table *table, uint64_t address,
		       struct unwind_entry *out);
// The longest stretch between two entries. It is empty if there is none.
void unwind_table_widest_gap(const struct unwind_table *table, uint64_t *start, uint64_t *end);
// Less than 2 GB, of which the programs are parts.
struct cursor unwind_table_bytes(const struct unwind_table *table);
