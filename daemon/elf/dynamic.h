// The symbols that a module exports, found as the dynamic linker finds them. That works in a file
// that has no section headers: one that was stripped of them, or put together again from memory.
#pragma once
#include "daemon/elf/image.h"

struct symbol_table {
	struct cursor symbols, names;
};

// Looks up a symbol that the module defines.
bool dynamic_find(const struct image *image, const char *name, Elf64_Sym *out);
// All of them, as parts of `file`, which holds the image's bytes. Empty if there are none.
struct symbol_table dynamic_table(const struct image *image, struct cursor file);
