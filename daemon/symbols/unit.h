// The functions and inlined calls of one compilation unit.
#pragma once
#include "daemon/symbols/split_unit.h"

struct dies {
	Dwarf_Die *items;
	size_t count, capacity;
};

// `split` holds the DIEs if `root` is a skeleton's, and is otherwise NULL; the unit takes it.
// `code` is where the module has instructions: the DWARF of functions that the linker discarded is
// left with addresses near 0, and must not be taken for what is really there.
struct unit *unit_read(Dwarf_Die *root, struct split_unit *split, const struct intervals *code);
void unit_free(struct unit *unit); // Accepts NULL.

// Appends the function that holds `address`, if any, and the calls inlined there, outermost first.
void unit_find(struct unit *unit, uint64_t address, struct dies *chain);
bool unit_holds(struct unit *unit, Dwarf_Die *die, uint64_t address); // By the DIE's ranges.
const struct split_unit *unit_split(const struct unit *unit); // Or NULL.
// Of the function that a DIE describes or calls: its linkage name, or its name within its scopes,
// or NULL.
char *unit_function_name(struct unit *unit, Dwarf_Die *die);

// Adds those of a DIE's ranges that begin in `code`. Returns whether there were any.
bool die_add_ranges(Dwarf_Die *die, const struct intervals *code, uint64_t value,
		    struct intervals *out);
