// A .dwp file holds many split units, with an index of which part of each section is whose
// (DWARF 5, section 7.3.5).
#pragma once
#include "daemon/elf/cursor.h"

// One unit's row of the index. With no columns, the file is not a package.
struct dwarf_package {
	unsigned version;
	size_t columns;
	struct cursor kinds, offsets, sizes;
};

// `index` is .debug_cu_index, or empty. Returns false if there is one and it lacks the unit.
bool dwarf_package_find(struct cursor index, uint64_t unit_id, struct dwarf_package *out);
// The unit's part of a section, which for `kind` "info" is .debug_info.dwo.
struct cursor dwarf_package_slice(const struct dwarf_package *package, const char *kind,
				  struct cursor section);
