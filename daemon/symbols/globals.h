// The global variables that a loop's code uses. The symbol table names them, so this needs no
// DWARF.
#pragma once
#include "daemon/symbols/symtab.h"
#include "daemon/symbols/wire.h"

// Appends to a scope those of the loops around `address`, if it is in any.
void globals_put(struct symtab *symtab, const struct elf_file *module, uint64_t address,
		 struct message *out);
