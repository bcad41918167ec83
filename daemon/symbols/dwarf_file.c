// libdw would inflate every section it knows, with zlib alone, and before 0.191 it cannot read a
// package. So the sections are prepared here, and libdw finds plain bytes in their place.
#include "daemon/symbols/dwarf_file.h"
#include "common/text.h"
#include "daemon/elf/inflate.h"
#include <dwarf.h>

enum {
	WORD = sizeof(uint32_t),
	MAX_COLUMNS = 16
};

// A .dwp file holds many split units, with an index of which part of each section is whose (DWARF
// 5, section 7.3.5). This is one unit's row of it. With no columns, the file is not a package.
struct package {
	unsigned version;
	size_t columns;
	struct cursor kinds, offsets, sizes;
};

// `index` is .debug_cu_index, or empty. Returns false if there is one and it lacks the unit.
static bool find_in_package(struct cursor index, uint64_t unit_id, struct package *out)
{
	*out = (struct package){ 0 };
	if (!cursor_left(&index))
		return true;
	out->version = (unsigned)cursor_uint(&index, WORD);
	out->columns = cursor_uint(&index, WORD);
	uint64_t units = cursor_uint(&index, WORD), slots = cursor_uint(&index, WORD);
	struct cursor ids = cursor_split(&index, slots * sizeof unit_id);
	struct cursor rows = cursor_split(&index, slots * WORD);
	if (index.failed || out->columns > MAX_COLUMNS)
		return false;
	uint64_t slot = 0;
	while (slot < slots && cursor_element(ids, slot, sizeof unit_id) != unit_id)
		slot++;
	uint64_t row = cursor_element(rows, slot, WORD);
	out->kinds = index;
	out->offsets = cursor_from(index, row * out->columns * WORD);
	out->sizes = cursor_from(out->offsets, units * out->columns * WORD);
	return row != 0;
}

// The unit's part of a section, or all of it if the package has no such column.
static struct cursor slice(const struct package *package, unsigned wanted, struct cursor section)
{
	for (size_t column = 0; wanted && column < package->columns; column++) {
		if (cursor_element(package->kinds, column, WORD) != wanted)
			continue;
		cursor_take(&section, cursor_element(package->offsets, column, WORD));
		return cursor_split(&section, cursor_element(package->sizes, column, WORD));
	}
	return section;
}

static struct error *inflate_bytes(struct dwarf_file *file, struct cursor *bytes)
{
	struct error *err = inflate_section(bytes, UINT64_C(2) << 30);
	if (!err)
		PUSH(&file->inflated, (void *)bytes->at);
	return err;
}

// If it is given `is_compressed`, it may set that and leave the bytes as they are.
static struct error *read_section(struct dwarf_file *file, const struct section *section,
				  const struct package *package, unsigned column,
				  struct cursor *out, bool *is_compressed)
{
	// The format of 2010, which libelf inflates in place. It fails on a section that is plain.
	if (text_starts_with(section->name, ".z"))
		elf_compress_gnu(section->handle, 0, 0);
	// libdw reads the first in elfutils 0.188, and the second in 0.192.
	Elf_Data *data = elf_getdata(section->handle, NULL),
		 *raw = elf_rawdata(section->handle, NULL);
	if (!data || !raw)
		return error_new("cannot read %s: %s", section->name, elf_errmsg(-1));
	struct cursor bytes = cursor_over(data->d_buf, data->d_size);
	if (is_compressed && !package->columns) {
		*is_compressed = section->header.sh_flags & SHF_COMPRESSED;
	} else if (section->header.sh_flags & SHF_COMPRESSED) {
		struct error *err = inflate_bytes(file, &bytes);
		if (err)
			return error_wrap(err, "cannot read %s", section->name);
	}
	*out = slice(package, column, bytes);
	data->d_buf = raw->d_buf = (void *)out->at;
	data->d_size = raw->d_size = cursor_left(out);
	return NULL;
}

static struct error *prepare_sections(struct dwarf_file *file, Elf *elf, uint64_t unit_id)
{
	struct package package;
	if (!find_in_package(section_bytes_named(elf, ".debug_cu_index"), unit_id, &package))
		return error_new("the unit is not in the package");
	struct cursor unkept; // Only libdw reads it.
	const struct {
		const char *kind;
		struct cursor *place;
		unsigned column;
		bool *is_compressed;
	} needed[] = {
		{ "abbrev", &unkept, DW_SECT_ABBREV },
		{ "info", &unkept, DW_SECT_INFO },
		{ "str_offsets", &unkept, DW_SECT_STR_OFFSETS },
		{ "line", &file->line_sections.line },
		{ "line_str", &file->line_sections.line_str },
		{ "str", &file->line_sections.str },
		{ "addr", &file->addr },
		{ "ranges", &file->ranges },
		{ "rnglists", &file->rnglists, package.version >= 5 ? DW_SECT_RNGLISTS : 0 },
		{ "loc", &file->loc.bytes, DW_SECT_LOCLISTS, &file->loc.is_compressed },
		{ "loclists", &file->loclists.bytes, DW_SECT_LOCLISTS,
		  &file->loclists.is_compressed },
	};
	for (struct section section = { 0 }; section_next(elf, &section);) {
		bool is_dwarf = text_starts_with(section.name, ".debug_") ||
				text_starts_with(section.name, ".zdebug_");
		if (!is_dwarf || section.header.sh_type == SHT_NOBITS)
			continue;
		// "info" for .debug_info, .zdebug_info and .debug_info.dwo.
		const char *rest = strchr(section.name, '_') + 1;
		AUTO(free) char *kind = xstrndup(rest, strcspn(rest, "."));
		size_t i = 0;
		while (i < ARRAY_SIZE(needed) && !text_equal(kind, needed[i].kind))
			i++;
		if (i < ARRAY_SIZE(needed)) {
			struct error *err = read_section(file, &section, &package, needed[i].column,
							 needed[i].place, needed[i].is_compressed);
			if (err)
				return err;
			section.header.sh_type = SHT_PROGBITS;
		} else {
			// By the name .debug_cu_index alone, older libdw takes a package for an
			// ordinary file.
			section.header.sh_name = 0;
			section.header.sh_type = SHT_NOBITS;
		}
		section.header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
		gelf_update_shdr(section.handle, &section.header);
	}
	return NULL;
}

struct error *dwarf_file_open(Elf *elf, uint64_t unit_id, struct dwarf_file **out)
{
	AUTO(dwarf_file_close) struct dwarf_file *file = NEW(struct dwarf_file);
	struct cursor empty = cursor_over(NULL, 0);
	*file = (struct dwarf_file){
		NULL, { empty, empty, empty }, empty, empty, empty, { empty }, { empty }
	};
	struct error *err = prepare_sections(file, elf, unit_id);
	if (err)
		return err;
	file->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!file->dwarf)
		return error_new("cannot read its debug information: %s", dwarf_errmsg(-1));
	*out = TAKE(file);
	return NULL;
}

void dwarf_file_close(struct dwarf_file *file)
{
	if (!file)
		return;
	MAP_EACH(struct line_table *, table, &file->tables)
		line_table_free(*table);
	map_clear(&file->tables);
	dwarf_end(file->dwarf);
	FOR_EACH(bytes, &file->inflated)
		free(*bytes);
	free(file->inflated.items);
	free(file);
}

struct cursor dwarf_file_locations(struct dwarf_file *file, unsigned version)
{
	struct deferred_section *section = version >= 5 ? &file->loclists : &file->loc;
	AUTO(error_free)
	struct error *err = section->is_compressed ? inflate_bytes(file, &section->bytes) : NULL;
	if (err)
		section->bytes = cursor_over(NULL, 0);
	section->is_compressed = false;
	return section->bytes;
}

struct line_table *dwarf_file_lines(struct dwarf_file *file, Dwarf_CU *cu)
{
	uintptr_t key = (uintptr_t)cu;
	struct line_table **table = MAP_FIND(&file->tables, key);
	if (table)
		return *table;
	Dwarf_Die root;
	Dwarf_Attribute attribute;
	Dwarf_Word offset = 0;
	if (!dwarf_cu_die(cu, &root, NULL, NULL, NULL, NULL, NULL, NULL) ||
	    dwarf_formudata(dwarf_attr(&root, DW_AT_stmt_list, &attribute), &offset) != 0)
		return NULL;
	const char *directory = dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute));
	table = MAP_ADD(&file->tables, key, struct line_table *);
	return *table = line_table_read(&file->line_sections, offset, directory);
}
