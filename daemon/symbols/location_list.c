#include "daemon/symbols/location_list.h"
#include <dwarf.h>

enum {
	ADDRESS_SIZE = sizeof(uint64_t)
};

static struct cursor find_in_old(struct cursor list, uint64_t base, uint64_t address)
{
	for (;;) {
		uint64_t start = cursor_uint(&list, ADDRESS_SIZE);
		uint64_t end = cursor_uint(&list, ADDRESS_SIZE);
		if (!start && !end)
			return cursor_over(NULL, 0);
		if (start == UINT64_MAX) {
			base = end;
			continue;
		}
		struct cursor expression = cursor_split(&list, cursor_uint(&list, 2));
		if (base + start <= address && address < base + end)
			return expression;
	}
}

static uint64_t take_indexed(const struct location_lists *lists, struct cursor *list)
{
	return cursor_element(lists->addresses, cursor_uleb(list), ADDRESS_SIZE);
}

// A split unit of version 4 has the first four kinds of entry, with lengths of a fixed size.
struct cursor location_list_find(const struct location_lists *lists, uint64_t offset,
				 uint64_t address)
{
	struct cursor list = cursor_from(lists->section, offset);
	bool is_old = lists->version < 5;
	if (is_old && !lists->is_split)
		return find_in_old(list, lists->base, address);
	for (uint64_t base = lists->base, start, end;;) {
		switch (cursor_uint(&list, 1)) {
		case DW_LLE_base_addressx:
			base = take_indexed(lists, &list);
			continue;
		case DW_LLE_base_address:
			base = cursor_uint(&list, ADDRESS_SIZE);
			continue;
		case DW_LLE_startx_endx:
			start = take_indexed(lists, &list);
			end = take_indexed(lists, &list);
			break;
		case DW_LLE_startx_length:
			start = take_indexed(lists, &list);
			end = start + (is_old ? cursor_uint(&list, 4) : cursor_uleb(&list));
			break;
		case DW_LLE_offset_pair:
			start = base + cursor_uleb(&list);
			end = base + cursor_uleb(&list);
			break;
		case DW_LLE_start_end:
			start = cursor_uint(&list, ADDRESS_SIZE);
			end = cursor_uint(&list, ADDRESS_SIZE);
			break;
		case DW_LLE_start_length:
			start = cursor_uint(&list, ADDRESS_SIZE);
			end = start + cursor_uleb(&list);
			break;
		default:
			return cursor_over(NULL, 0);
		}
		struct cursor expression =
			cursor_split(&list, is_old ? cursor_uint(&list, 2) : cursor_uleb(&list));
		if (start <= address && address < end)
			return expression;
	}
}
