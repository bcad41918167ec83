// Where a variable is at one address.
//
// libdw reads location lists too, but not those of a split unit that was opened on its own, and
// only from sections that were inflated when the file was opened.
#pragma once
#include "daemon/elf/cursor.h"

// What a unit's lists are read with.
struct location_lists {
	struct cursor section; // .debug_loclists from version 5, and .debug_loc before it.
	struct cursor addresses; // The unit's part of .debug_addr.
	uint64_t base; // The unit's own address.
	unsigned version;
	bool is_split;
};

// The expression that the list at `offset` has for `address`. Empty if it has none.
struct cursor location_list_find(const struct location_lists *lists, uint64_t offset,
				 uint64_t address);
