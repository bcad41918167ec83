// With -gsplit-dwarf the module keeps only a skeleton of each unit, with its addresses and lines.
// The rest is in a .dwo file, or in a .dwp package.
//
// libdw joins the two only if it can open the file itself, which the worker may not. So the split
// unit is opened on its own, and the addresses that it refers to are resolved here.
#pragma once
#include "daemon/symbols/dwarf_file.h"
#include "daemon/symbols/file_source.h"

struct split_unit {
	struct elf_file *elf;
	struct dwarf_file *file;
	Dwarf_Die root;
	uint64_t id;
	// From the skeleton.
	Dwarf_Half version;
	Dwarf_Addr base;
	struct cursor addresses, old_ranges;
};

// `skeleton` is the root of a skeleton unit in `file`, which must outlive the result.
MUST_USE struct error *split_unit_open(const struct dwarf_file *file, Dwarf_Die *skeleton,
				       const char *module_path, struct file_source *files,
				       struct split_unit **out);
void split_unit_close(struct split_unit *split); // Accepts NULL.

// What dwarf_ranges would give for one of the unit's DIEs.
void split_unit_add_ranges(const struct split_unit *split, Dwarf_Die *die, struct intervals *out);
