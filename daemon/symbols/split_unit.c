#include "daemon/symbols/split_unit.h"
#include <dwarf.h>

enum {
	ADDRESS_SIZE = sizeof(uint64_t),
	OFFSET_SIZE = sizeof(uint32_t),
	RNGLISTS_HEADER_SIZE = 12
};

static bool try_path(struct split_unit *split, struct file_source *files, enum file_place place,
		     const char *path)
{
	for (unsigned nth = 0;
	     (split->elf = elf_file_open(file_source_open(files, place, nth, path))); nth++) {
		// A large program has more units than a process has descriptors.
		elf_file_drop_descriptor(split->elf);
		AUTO(error_free)
		struct error *err = dwarf_file_open(split->elf->elf, split->id, &split->file);
		Dwarf_CU *cu = NULL;
		uint64_t id = 0;
		while (!err && !dwarf_get_units(split->file->dwarf, cu, &cu, NULL, NULL,
						&split->root, NULL))
			if (!dwarf_cu_info(cu, NULL, NULL, NULL, NULL, &id, NULL, NULL) &&
			    id == split->id)
				return true;
		dwarf_file_close(TAKE(split->file));
		elf_file_close(TAKE(split->elf));
	}
	return false;
}

static const char *text_attribute(Dwarf_Die *die, unsigned kind, const char *otherwise)
{
	Dwarf_Attribute attribute;
	const char *text = dwarf_formstring(dwarf_attr(die, kind, &attribute));
	return text ? text : otherwise;
}

// dwarf_formudata checks an offset against sections that a lone split unit does not have.
static uint64_t raw_offset(Dwarf_Die *die, unsigned kind)
{
	Dwarf_Attribute attribute;
	if (!dwarf_attr(die, kind, &attribute) || attribute.form != DW_FORM_sec_offset)
		return 0;
	return cursor_element(cursor_over(attribute.valp, OFFSET_SIZE), 0, OFFSET_SIZE);
}

struct error *split_unit_open(const struct dwarf_file *file, Dwarf_Die *skeleton,
			      const char *module_path, struct file_source *files,
			      struct split_unit **out)
{
	AUTO(free) struct split_unit *split = NEW(struct split_unit);
	dwarf_cu_info(skeleton->cu, &split->version, NULL, NULL, NULL, &split->id, NULL, NULL);
	dwarf_lowpc(skeleton, &split->base);
	unsigned addr_base = split->version >= 5 ? DW_AT_addr_base : DW_AT_GNU_addr_base;
	split->addresses = cursor_from(file->addr, raw_offset(skeleton, addr_base));
	split->old_ranges = cursor_from(file->ranges, raw_offset(skeleton, DW_AT_GNU_ranges_base));
	const char *name = text_attribute(skeleton, DW_AT_dwo_name,
					  text_attribute(skeleton, DW_AT_GNU_dwo_name, ""));
	const char *compile_dir = text_attribute(skeleton, DW_AT_comp_dir, "");
	int directory_length = (int)(basename(module_path) - module_path);
	char *paths[] = {
		xasprintf("%s.dwp", module_path),
		xasprintf("%s/%s", *name == '/' ? "" : compile_dir, name),
		xasprintf("%.*s%s", directory_length, module_path, name),
		xasprintf("%.*s%s", directory_length, module_path, basename(name)),
	};
	bool found = false;
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		found = found || try_path(split, files, PLACE_ROOT, paths[i]) ||
			try_path(split, files, PLACE_DEBUG_DIRECTORY, basename(paths[i]));
		free(paths[i]);
	}
	if (!found)
		return error_new("inlined calls are not shown, because %s is missing", name);
	*out = TAKE(split);
	return NULL;
}

void split_unit_close(struct split_unit *split)
{
	if (!split)
		return;
	dwarf_file_close(split->file);
	elf_file_close(split->elf);
	free(split);
}

static uint64_t address_at(const struct split_unit *split, uint64_t index)
{
	return cursor_element(split->addresses, index, ADDRESS_SIZE);
}

static void add_old_list(const struct split_unit *split, struct cursor list, struct intervals *out)
{
	for (uint64_t base = split->base;;) {
		uint64_t start = cursor_uint(&list, ADDRESS_SIZE);
		uint64_t end = cursor_uint(&list, ADDRESS_SIZE);
		if (!start && !end)
			return;
		if (start == UINT64_MAX)
			base = end;
		else
			intervals_add(out, base + start, base + end, 0);
	}
}

// A .dwo file has no relocations, so the kinds of entry that hold an address cannot occur.
static void add_list(const struct split_unit *split, struct cursor list, struct intervals *out)
{
	for (uint64_t base = split->base;;) {
		uint64_t kind = cursor_uint(&list, 1), first = cursor_uleb(&list);
		uint64_t start = address_at(split, first);
		if (kind == DW_RLE_base_addressx)
			base = start;
		else if (kind == DW_RLE_startx_endx)
			intervals_add(out, start, address_at(split, cursor_uleb(&list)), 0);
		else if (kind == DW_RLE_startx_length)
			intervals_add(out, start, start + cursor_uleb(&list), 0);
		else if (kind == DW_RLE_offset_pair)
			intervals_add(out, base + first, base + cursor_uleb(&list), 0);
		else
			return;
	}
}

void split_unit_add_ranges(const struct split_unit *split, Dwarf_Die *die, struct intervals *out)
{
	Dwarf_Attribute attribute;
	Dwarf_Word index = 0, size = 0;
	if (!dwarf_attr(die, DW_AT_ranges, &attribute)) {
		if (dwarf_formudata(dwarf_attr(die, DW_AT_low_pc, &attribute), &index) == 0 &&
		    dwarf_formudata(dwarf_attr(die, DW_AT_high_pc, &attribute), &size) == 0)
			intervals_add(out, address_at(split, index),
				      address_at(split, index) + size, 0);
	} else if (attribute.form == DW_FORM_rnglistx) {
		// libdw has checked that the number ends inside the unit.
		struct cursor number = cursor_over(attribute.valp, sizeof(uint64_t));
		struct cursor lists = cursor_from(split->file->rnglists, RNGLISTS_HEADER_SIZE);
		uint64_t offset = cursor_element(lists, cursor_uleb(&number), OFFSET_SIZE);
		add_list(split, cursor_from(lists, offset), out);
	} else if (split->version >= 5) {
		add_list(split, cursor_from(split->file->rnglists, raw_offset(die, DW_AT_ranges)),
			 out);
	} else {
		add_old_list(split, cursor_from(split->old_ranges, raw_offset(die, DW_AT_ranges)),
			     out);
	}
}
