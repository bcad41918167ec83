// What a table of names says about an address.
#pragma once
#include "daemon/arch/registers.h"

// Added to the start of a function, it stands for no line in particular. Only a machine with a link
// register needs that, and there no instruction begins or ends at such an address.
enum {
	PLACE_SOMEWHERE = 1
};

static inline bool place_is_vague(uint64_t address)
{
	return ARCH_HAS_LINK && address % ARCH_LONGEST_INSTRUCTION == PLACE_SOMEWHERE;
}

// The text is borrowed, and NULL where unknown.
struct source_frame {
	const char *name, *defined_in, *file;
	int line;
};

// The frames at one address, innermost first.
struct source_frames {
	struct source_frame *items;
	size_t count, capacity;
};

// A table that a language's compiler leaves in a binary. `self` is released with free().
struct name_table {
	void *self;
	// Appends the frames at `address`, if the table covers it.
	void (*find)(const void *self, uint64_t address, struct source_frames *frames);
};
