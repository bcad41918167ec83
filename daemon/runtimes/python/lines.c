#include "daemon/runtimes/python/lines.h"
#include "daemon/elf/cursor.h"
#include <limits.h>

// 3.9: pairs of the distance to the next change of line, and the change.
static int64_t by_starts(struct cursor table, int64_t offset)
{
	int64_t line = 0;
	while (cursor_left(&table) && (offset -= (int64_t)cursor_uint(&table, 1)) >= 0)
		line += (int8_t)cursor_uint(&table, 1);
	return line;
}

// 3.10: pairs of the length of a range, and the change of line that it begins with.
static int64_t by_ranges(struct cursor table, int64_t offset)
{
	int64_t line = 0;
	while (cursor_left(&table) && offset >= 0) {
		offset -= (int64_t)cursor_uint(&table, 1);
		int64_t change = (int64_t)(int8_t)cursor_uint(&table, 1);
		line += change == INT8_MIN ? 0 : change;
	}
	return line;
}

// Six bits to a byte, and the sign in the lowest.
static int64_t take_signed(struct cursor *table)
{
	uint64_t value = 0, byte = 0x40;
	for (unsigned shift = 0; shift < 32 && (byte & 0x40); shift += 6) {
		byte = cursor_uint(table, 1);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

// Since 3.11: entries whose first byte alone has its top bit set, then a form and a length.
static int64_t by_locations(struct cursor table, int64_t offset)
{
	enum {
		FORM_SAME_LINE = 10,
		FORM_NO_COLUMNS = 13,
		FORM_LONG = 14
	};
	int64_t line = 0;
	while (cursor_left(&table) && offset >= 0) {
		int byte = (int)cursor_uint(&table, 1), form = byte >> 3 & 15;
		if (byte < 0x80)
			continue;
		offset -= 2 * (int64_t)((byte & 7) + 1);
		if (form == FORM_NO_COLUMNS || form == FORM_LONG)
			line += take_signed(&table);
		else if (form > FORM_SAME_LINE && form < FORM_NO_COLUMNS)
			line += form - FORM_SAME_LINE;
	}
	return line;
}

int python_line(int minor, const uint8_t *table, size_t size, int first_line, int64_t offset)
{
	struct cursor cursor = cursor_over(table, size);
	int64_t line = first_line + (minor == 9    ? by_starts(cursor, offset)
				     : minor == 10 ? by_ranges(cursor, offset)
						   : by_locations(cursor, offset));
	return line > 0 && line <= INT_MAX ? (int)line : 0;
}
