#include "daemon/runtimes/v8/positions.h"

struct v8_position v8_position_unpack(uint64_t packed)
{
	// The low bit marks a line of V8's own source. Each field is one more than it means.
	if (packed & 1)
		return (struct v8_position){ -1, -1 };
	return (struct v8_position){ (int)(packed >> 1 & 0x3fffffff) - 1,
				     (int)(packed >> 31 & 0xffff) - 1 };
}

// Each entry is what to add to the offset and to the packed position, with the sign in the low
// bit. The offset only grows, so its sign serves as a flag; V8 14 has two flags there.
struct v8_position v8_position_find(struct cursor table, int major, int64_t offset)
{
	uint64_t packed = 0;
	int64_t at = V8_ENTRY_OFFSET;
	while (cursor_left(&table)) {
		at += (uint32_t)cursor_uleb(&table) >> (major < 14 ? 1 : 2);
		uint64_t change = cursor_uleb(&table);
		if (at > offset)
			break;
		packed += change >> 1 ^ -(change & 1);
	}
	return v8_position_unpack(table.failed ? 0 : packed);
}

// The table has the length of the machine code for the prologue, and then for each bytecode.
bool v8_baseline_find(struct cursor table, struct cursor bytecode,
		      const struct v8_bytecode_sizes *sizes, uint64_t offset, int64_t *out)
{
	const uint8_t *first = bytecode.at;
	*out = V8_ENTRY_OFFSET;
	for (uint64_t end = cursor_uleb(&table); end <= offset; end += cursor_uleb(&table)) {
		*out = bytecode.at - first;
		size_t opcode = cursor_element(bytecode, 0, 1), width = 0;
		if (opcode < 2) {
			width = opcode + 1;
			cursor_take(&bytecode, 1);
			opcode = cursor_element(bytecode, 0, 1);
		}
		size_t size = sizes->of[width][opcode];
		if (table.failed || !size || !cursor_take(&bytecode, size))
			return false;
	}
	return !table.failed;
}
