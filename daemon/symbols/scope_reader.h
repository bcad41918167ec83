// Reads from DWARF the scope at an address, and writes it as scope_parse() expects it.
#pragma once
#include "daemon/symbols/unit.h"
#include "daemon/symbols/wire.h"

struct scope_question {
	uint64_t address;
	bool with_members;
};

// `file` has the unit, or its skeleton. `frames` are those at the address, for their lines.
void scope_reader_put(struct dwarf_file *file, struct unit *unit, struct scope_question question,
		      const struct source_frames *frames, struct message *out);
