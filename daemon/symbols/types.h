// DWARF's types, boiled down to those of scope.h.
#pragma once
#include "common/map.h"
#include "daemon/symbols/scope.h"
#include "daemon/symbols/wire.h"
#include <elfutils/libdw.h>

// Those that a scope refers to. All zero is empty.
struct types {
	VEC(Dwarf_Die) dies;
	struct map indexes; // By the address of the DIE.
};

// The type of `die`, past any typedefs and qualifiers. False if it has none.
bool types_of(Dwarf_Die *die, Dwarf_Die *out);
bool types_is_field(Dwarf_Die *die); // Or a base class.
uint64_t types_bit_offset(Dwarf_Die *field);
// The index that a type will have. Past the limit, and for NULL, it is one that none has.
uint64_t types_add(struct types *types, Dwarf_Die *type);
// Puts them in the message, `with_members` also those that they refer to, and releases `types`.
void types_put(struct types *types, bool with_members, struct message *out);
