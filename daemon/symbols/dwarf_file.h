// A file's DWARF, opened with libdw, and its line tables.
#pragma once
#include "common/error.h"
#include "common/map.h"
#include "daemon/symbols/elf_file.h"
#include "daemon/symbols/line_table.h"
#include <elfutils/libdw.h>

// A section that is large and seldom needed, and so is inflated only then.
struct deferred_section {
	struct cursor bytes;
	bool is_compressed;
};

struct dwarf_file {
	Dwarf *dwarf;
	struct line_sections line_sections;
	struct cursor addr, ranges, rnglists; // The sections of these names, for split units.
	struct deferred_section loc, loclists;
	struct map tables; // From a unit to its line table.
	VEC(void *) inflated;
};

// Borrows `elf`, which nobody else may then read DWARF from. If it is a package of split units
// (.dwp), only the one called `unit_id` is visible.
MUST_USE struct error *dwarf_file_open(Elf *elf, uint64_t unit_id, struct dwarf_file **out);
void dwarf_file_close(struct dwarf_file *file); // Accepts NULL.
DEFINE_AUTO(struct dwarf_file *, dwarf_file_close)

// The location lists of units of that version. Empty if they cannot be read.
struct cursor dwarf_file_locations(struct dwarf_file *file, unsigned version);
// The line table of one of this file's units, or NULL. The file owns it.
struct line_table *dwarf_file_lines(struct dwarf_file *file, Dwarf_CU *cu);
