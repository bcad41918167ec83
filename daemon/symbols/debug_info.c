#include "daemon/symbols/debug_info.h"
#include "daemon/symbols/debug_files.h"
#include "daemon/symbols/unit.h"
#include <dwarf.h>
#include <elfutils/libdwelf.h>

struct listed_unit {
	Dwarf_Die root;
	bool is_skeleton;
	struct unit *unit; // NULL until an address falls in it.
};

struct debug_info {
	const char *module_path;
	struct file_source *files;
	struct dwarf_file *own, *shared; // dwz moves what modules have in common to the second.
	struct elf_file *shared_elf;
	struct intervals code; // The executable sections.
	VEC(struct listed_unit) units;
	struct intervals unit_ranges; // The values are indexes of units.
	VEC(char *) names; // Of the last lookup.
	struct error *problem;
};

// Keeps the first problem. Accepts NULL.
static void note(struct debug_info *info, struct error *err)
{
	if (info->problem)
		error_free(err);
	else
		info->problem = err;
}

static struct error *attach_shared_file(struct debug_info *info)
{
	const char *link = NULL;
	const void *id = NULL;
	ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->own->dwarf, &link, &id);
	if (id_size <= 0)
		return NULL;
	AUTO(free) char *build_id = build_id_format(id, (size_t)id_size);
	info->shared_elf = debug_files_find_shared(info->files, info->module_path, link, build_id);
	if (!info->shared_elf)
		return error_new("part of its debug information is missing: %s", link);
	struct error *err = dwarf_file_open(info->shared_elf->elf, 0, &info->shared);
	if (!err)
		dwarf_setalt(info->own->dwarf, info->shared->dwarf);
	return err;
}

struct debug_info *debug_info_open(Elf *elf, const char *module_path, struct file_source *files)
{
	struct debug_info *info = NEW(struct debug_info);
	*info = (struct debug_info){ module_path, files };
	note(info, dwarf_file_open(elf, 0, &info->own));
	if (!info->own)
		return info;
	note(info, attach_shared_file(info));
	for (struct section section = { 0 }; section_next(elf, &section);)
		if (section.header.sh_flags & SHF_EXECINSTR)
			intervals_add(&info->code, section.header.sh_addr,
				      section.header.sh_addr + section.header.sh_size, 0);
	intervals_sort(&info->code);

	// .debug_aranges is often absent or partial, so ask the units themselves.
	Dwarf_CU *cu = NULL;
	Dwarf_Die root;
	uint8_t type = 0;
	int result = 0;
	while (!(result = dwarf_get_units(info->own->dwarf, cu, &cu, NULL, &type, &root, NULL)))
		if (root.addr &&
		    die_add_ranges(&root, &info->code, info->units.count, &info->unit_ranges))
			PUSH(&info->units, { root, type == DW_UT_skeleton });
	intervals_sort(&info->unit_ranges);
	if (result < 0)
		note(info, error_new("its debug information is corrupt: %s", dwarf_errmsg(-1)));
	return info;
}

static void forget_names(struct debug_info *info)
{
	while (info->names.count)
		free(info->names.items[--info->names.count]);
}

void debug_info_close(struct debug_info *info)
{
	if (!info)
		return;
	FOR_EACH(listed, &info->units)
		unit_free(listed->unit);
	dwarf_file_close(info->own);
	dwarf_file_close(info->shared);
	elf_file_close(info->shared_elf);
	forget_names(info);
	free(info->names.items);
	free(info->code.items);
	free(info->units.items);
	free(info->unit_ranges.items);
	error_free(info->problem);
	free(info);
}

const char *debug_info_problem(const struct debug_info *info)
{
	return info && info->problem ? info->problem->message : NULL;
}

bool debug_info_has_lines(const struct debug_info *info)
{
	return info && info->units.count;
}

// A file's number counts in the table of the attribute's own unit, which after LTO or dwz need not
// be the unit of the address. A split unit uses its skeleton's.
static const char *file_named_by(struct debug_info *info, const struct listed_unit *listed,
				 Dwarf_Attribute *attribute)
{
	Dwarf_Word index = 0;
	if (dwarf_formudata(attribute, &index) != 0)
		return NULL;
	bool is_shared = info->shared && dwarf_cu_getdwarf(attribute->cu) == info->shared->dwarf;
	Dwarf_CU *cu = listed->is_skeleton ? listed->root.cu : attribute->cu;
	return line_table_file(dwarf_file_lines(is_shared ? info->shared : info->own, cu), index);
}

void debug_info_find(struct debug_info *info, uint64_t address, struct source_frames *frames)
{
	forget_names(info);
	const struct interval *range = intervals_find(&info->unit_ranges, address);
	if (!range)
		return;
	struct listed_unit *listed = &info->units.items[range->value];
	if (!listed->unit) {
		struct split_unit *split = NULL;
		if (listed->is_skeleton)
			note(info, split_unit_open(info->own, &listed->root, info->module_path,
						   info->files, &split));
		listed->unit = unit_read(&listed->root, split, &info->code);
	}
	struct source_frame frame = { 0 };
	line_table_find(dwarf_file_lines(info->own, listed->root.cu), &info->code, address, &frame);
	struct dies chain = { 0 };
	unit_find(listed->unit, address, &chain);
	if (!chain.count)
		PUSH(frames, frame);
	while (chain.count) {
		Dwarf_Die *die = &chain.items[--chain.count];
		Dwarf_Attribute attribute;
		PUSH(&info->names, unit_function_name(listed->unit, die));
		frame.name = info->names.items[info->names.count - 1];
		frame.defined_in = file_named_by(
			info, listed, dwarf_attr_integrate(die, DW_AT_decl_file, &attribute));
		// Julia, like clang with only line tables, does not say where an inlined one is
		// from.
		if (!frame.defined_in && chain.count)
			frame.defined_in = frame.file;
		PUSH(frames, frame);
		// The next frame is at the call of this one.
		Dwarf_Word line = 0;
		dwarf_formudata(dwarf_attr(die, DW_AT_call_line, &attribute), &line);
		frame.line = (int)line;
		frame.file =
			file_named_by(info, listed, dwarf_attr(die, DW_AT_call_file, &attribute));
	}
	free(chain.items);
}

void debug_info_describe(struct debug_info *info, struct scope_question question,
			 struct message *out)
{
	struct source_frames frames = { 0 };
	debug_info_find(info, question.address, &frames);
	const struct interval *range = intervals_find(&info->unit_ranges, question.address);
	if (range)
		scope_reader_put(info->own, info->units.items[range->value].unit, question, &frames,
				 out);
	free(frames.items);
}
