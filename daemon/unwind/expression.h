// DWARF's expressions, as unwind tables and the locations of variables have them. Only operations
// that do not branch are run, and only a few dozen of them.
#pragma once
#include "daemon/arch/registers.h"
#include "daemon/elf/cursor.h"

struct expression_frame {
	const struct registers *registers;
	bool (*read)(void *context, uint64_t address, uint64_t *out);
	void *context;
	// For locations. The first two are 0 if they are not known.
	uint64_t cfa, frame_base, bias;
};

// Runs `code` up to its end, or up to an operation that is not one of arithmetic, where it leaves
// the cursor. The stack starts with *initial if that is not NULL. False if an operation failed, or
// the stack is empty.
bool expression_run(struct cursor *code, const struct expression_frame *frame,
		    const uint64_t *initial, uint64_t *out);
