// The functions and variables that a module's symbol tables name.
#pragma once
#include "daemon/elf/intervals.h"
#include "daemon/symbols/elf_file.h"
#include "daemon/symbols/symbols.h"

struct symtab;

struct symtab *symtab_new(void);
void symtab_free(struct symtab *symtab); // Accepts NULL.
// Adds .symtab, .dynsym and MiniDebugInfo. The file must outlive the table.
void symtab_add_file(struct symtab *symtab, const struct elf_file *file);
// Adds "name@plt" for each PLT stub, and sorts. Call it once, last. `elf` may be NULL.
void symtab_finish(struct symtab *symtab, Elf *elf);

enum symbol_quality symtab_quality(const struct symtab *symtab);
// The most public name of the function that holds `address`, or NULL. Among equally public aliases
// `preferred`, which may be NULL, wins. The text lasts until the next call.
// An address in writable data gets the name of its variable, as "table" or "table+0x28".
const char *symtab_find(struct symtab *symtab, uint64_t address, const char *preferred);
// The same for code whose symbol has no size, as is common in assembly. `unwind_range` holds
// `address`, or is NULL if none does.
const char *symtab_find_label(struct symtab *symtab, uint64_t address,
			      const struct interval *unwind_range);
