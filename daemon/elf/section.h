// The sections of an ELF file, by name.
#pragma once
#include "daemon/elf/cursor.h"
#include <gelf.h>

struct section {
	Elf_Scn *handle;
	const char *name;
	GElf_Shdr header;
};

// Steps to the next section; start from all zero. Returns false after the last.
bool section_next(Elf *elf, struct section *section);
// Finds a section that has contents in this file.
bool section_find(Elf *elf, const char *name, struct section *out);
// Its contents, inflated if need be. Empty if they cannot be read.
struct cursor section_bytes(const struct section *section);
// The same by name. Empty if there is none.
struct cursor section_bytes_named(Elf *elf, const char *name);
