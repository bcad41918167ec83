// V8's tables that lead from a place in code to a place in a script.
#pragma once
#include "daemon/elf/cursor.h"

// -1 is unknown, or not inlined.
struct v8_position {
	int offset; // In the script, in UTF-16 units.
	int inlining; // An index in the code's list of inlined calls.
};

struct v8_bytecode_sizes {
	uint8_t of[3][256]; // Alone, and after each of the two prefixes. 0 if it is no bytecode.
};

// A function that is checking its stack, before its first bytecode, is here.
enum {
	V8_ENTRY_OFFSET = -1
};

struct v8_position v8_position_unpack(uint64_t packed);
// The position of an offset in bytecode or in optimised code. `major` is V8's version.
struct v8_position v8_position_find(struct cursor table, int major, int64_t offset);
// The bytecode that an offset in baseline code stands for. False if the table does not say.
bool v8_baseline_find(struct cursor table, struct cursor bytecode,
		      const struct v8_bytecode_sizes *sizes, uint64_t offset, int64_t *out);
