// libdw would inflate every section it knows, with zlib alone, and before 0.191 it cannot read a
// package. So the sections are prepared here, and libdw finds plain bytes in their place.
#include "daemon/symbols/dwarf_file.h"
#include "common/text.h"
#include "daemon/elf/inflate.h"
#include "daemon/symbols/dwarf_package.h"
#include <dwarf.h>

// "info" for .debug_info, .zdebug_info and .debug_info.dwo. NULL if it is not DWARF.
static char *section_kind(const char *name)
{
	if (!text_starts_with(name, ".debug_") && !text_starts_with(name, ".zdebug_"))
		return NULL;
	const char *kind = strchr(name, '_') + 1;
	return xstrndup(kind, strcspn(kind, "."));
}

// Where the contents of a section go: `unkept` if only libdw reads it, and NULL if nobody does.
static struct cursor *place_of(struct dwarf_file *file, const char *kind, struct cursor *unkept)
{
	const struct {
		const char *kind;
		struct cursor *place;
	} places[] = {
		{ "abbrev", unkept },
		{ "info", unkept },
		{ "str_offsets", unkept },
		{ "line", &file->line_sections.line },
		{ "line_str", &file->line_sections.line_str },
		{ "str", &file->line_sections.str },
		{ "addr", &file->addr },
		{ "ranges", &file->ranges },
		{ "rnglists", &file->rnglists },
	};
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (text_equal(kind, places[i].kind))
			return places[i].place;
	return NULL;
}

static struct error *prepare(struct dwarf_file *file, struct section *section, const char *kind,
			     const struct dwarf_package *package, struct cursor *out)
{
	// The format of 2010, which libelf inflates in place. It fails on a section that is plain.
	if (text_starts_with(section->name, ".z"))
		elf_compress_gnu(section->handle, 0, 0);
	Elf_Data *data = elf_getdata(section->handle, NULL);
	if (!data)
		return error_new("cannot read %s: %s", section->name, elf_errmsg(-1));
	struct cursor bytes = cursor_over(data->d_buf, data->d_size);
	if (section->header.sh_flags & SHF_COMPRESSED) {
		struct error *err = inflate_section(&bytes, UINT64_C(2) << 30);
		if (err)
			return error_wrap(err, "cannot read %s", section->name);
		PUSH(&file->inflated, (void *)bytes.at);
	}
	*out = dwarf_package_slice(package, kind, bytes);
	data->d_buf = (void *)out->at;
	data->d_size = cursor_left(out);
	return NULL;
}

static void relabel(struct section *section, GElf_Word type)
{
	// By the name .debug_cu_index alone, older libdw takes a package for an ordinary file.
	if (type == SHT_NOBITS)
		section->header.sh_name = 0;
	section->header.sh_type = type;
	section->header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	gelf_update_shdr(section->handle, &section->header);
}

static struct error *prepare_sections(struct dwarf_file *file, Elf *elf, uint64_t unit_id)
{
	struct dwarf_package package;
	if (!dwarf_package_find(section_bytes_named(elf, ".debug_cu_index"), unit_id, &package))
		return error_new("the unit is not in the package");
	for (struct section section = { 0 }; section_next(elf, &section);) {
		AUTO(free) char *kind = section_kind(section.name);
		if (!kind || section.header.sh_type == SHT_NOBITS)
			continue;
		struct cursor unkept, *place = place_of(file, kind, &unkept);
		struct error *err = place ? prepare(file, &section, kind, &package, place) : NULL;
		if (err)
			return err;
		relabel(&section, place ? SHT_PROGBITS : SHT_NOBITS);
	}
	return NULL;
}

struct error *dwarf_file_open(Elf *elf, uint64_t unit_id, struct dwarf_file **out)
{
	AUTO(dwarf_file_close) struct dwarf_file *file = NEW(struct dwarf_file);
	struct cursor empty = cursor_over(NULL, 0);
	*file = (struct dwarf_file){ NULL, { empty, empty, empty }, empty, empty, empty };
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
