// The functions and variables that a module's symbol tables name.
#pragma once
#include "daemon/elf/intervals.h"
#include "daemon/symbols/elf_file.h"
#include "daemon/symbols/symbols.h"

// Reads .symtab, .dynsym and MiniDebugInfo, and adds "name@plt" for each PLT stub. Either file may
// be NULL, and both must outlive the table.
struct symtab *symtab_read(const struct elf_file *module, const struct elf_file *debug);
void symtab_free(struct symtab *symtab); // Accepts NULL.

enum symbol_quality symtab_quality(const struct symtab *symtab);
// The most public name of the function that holds `address`, or NULL. Among equally public aliases
// `preferred`, which may be NULL, wins. The text lasts until the next call.
// An address in writable data gets the name of its variable, as "table" or "table+0x28".
const char *symtab_find(struct symtab *symtab, uint64_t address, const char *preferred);
// The same for code whose symbol has no size, as is common in assembly. `entry_start` is that
// of the unwind table's entry for `address`, or 0 if there is none.
const char *symtab_find_label(struct symtab *symtab, uint64_t address, uint64_t entry_start);

// The extent of the function, or of the writable variable, that holds `address`; or NULL.
const struct interval *symtab_function(const struct symtab *symtab, uint64_t address);
const struct interval *symtab_variable(const struct symtab *symtab, uint64_t address,
				       const char **name);
