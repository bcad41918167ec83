#include "daemon/symbols/line_table.h"
#include <dwarf.h>

enum {
	ROWS_PER_CHECKPOINT = 128
};

struct entry {
	const char *name;
	uint64_t directory;
	char *path; // Made when first asked for.
};

struct entries {
	struct entry *items;
	size_t count, capacity;
};

// What runs the byte code that generates the rows (DWARF 5, section 6.2.5).
struct machine {
	struct cursor opcodes;
	uint64_t address;
	uint32_t file, line;
	bool ends_sequence;
};

struct line_table {
	struct line_sections sections;
	size_t offset_size;
	struct entries directories, files;
	struct cursor opcodes;
	const uint8_t *operand_counts; // Of opcodes 1 to opcode_base - 1.
	uint8_t instruction_size, opcode_base, line_range;
	int8_t line_base;
	// Places to resume the program from. Made when first needed: many tables are read only for
	// their files.
	bool has_checkpoints;
	VEC(struct machine) checkpoints;
	struct intervals ranges; // The values are indexes of checkpoints.
};

struct field {
	const char *text;
	uint64_t number;
};

static struct field read_field(const struct line_table *table, struct cursor *header, uint64_t form)
{
	switch (form) {
	case DW_FORM_string:
		return (struct field){ cursor_text(header) };
	case DW_FORM_line_strp:
	case DW_FORM_strp:
		return (struct field){ cursor_text_at(
			form == DW_FORM_strp ? table->sections.str : table->sections.line_str,
			cursor_uint(header, table->offset_size)) };
	case DW_FORM_udata:
		return (struct field){ .number = cursor_uleb(header) };
	case DW_FORM_data1:
		return (struct field){ .number = cursor_uint(header, 1) };
	case DW_FORM_data2:
		return (struct field){ .number = cursor_uint(header, 2) };
	case DW_FORM_data4:
		return (struct field){ .number = cursor_uint(header, 4) };
	case DW_FORM_data8:
		return (struct field){ .number = cursor_uint(header, 8) };
	case DW_FORM_data16:
		cursor_take(header, 16);
		break;
	case DW_FORM_block:
		cursor_take(header, cursor_uleb(header));
		break;
	default:
		header->failed = true;
	}
	return (struct field){ 0 };
}

// Since DWARF 5 a list begins with a description of its own entries.
static void read_entries(const struct line_table *table, struct cursor *header,
			 struct entries *entries)
{
	uint64_t fields = cursor_uint(header, 1);
	struct cursor format = *header;
	for (uint64_t i = 0; i < 2 * fields; i++)
		cursor_uleb(header);
	format.end = header->at;
	for (uint64_t left = cursor_uleb(header); left && fields && !header->failed; left--) {
		struct entry entry = { 0 };
		for (struct cursor rest = format; cursor_left(&rest);) {
			uint64_t content = cursor_uleb(&rest);
			struct field field = read_field(table, header, cursor_uleb(&rest));
			if (content == DW_LNCT_path)
				entry.name = field.text;
			else if (content == DW_LNCT_directory_index)
				entry.directory = field.number;
		}
		PUSH(entries, entry);
	}
}

struct line_table *line_table_read(const struct line_sections *sections, uint64_t offset,
				   const char *compile_dir)
{
	struct line_table *table = NEW(struct line_table);
	*table = (struct line_table){ *sections, .offset_size = sizeof(uint32_t) };
	struct cursor rest = cursor_from(sections->line, offset);
	uint64_t length = cursor_uint(&rest, table->offset_size);
	if (length == UINT32_MAX)
		length = cursor_uint(&rest, table->offset_size = sizeof(uint64_t));
	struct cursor body = cursor_split(&rest, length);
	uint64_t version = cursor_uint(&body, 2);
	if (version >= 5)
		cursor_take(&body, 2); // The sizes of an address and of a segment.
	struct cursor header = cursor_split(&body, cursor_uint(&body, table->offset_size));
	table->instruction_size = (uint8_t)cursor_uint(&header, 1);
	cursor_take(&header, version >= 4 ? 2 : 1); // For VLIW, and for breakpoints.
	table->line_base = (int8_t)cursor_uint(&header, 1);
	table->line_range = (uint8_t)cursor_uint(&header, 1);
	table->opcode_base = (uint8_t)cursor_uint(&header, 1);
	table->operand_counts = cursor_take(&header, table->opcode_base - UINT64_C(1));
	table->opcodes = header.failed || !table->line_range ? cursor_over(NULL, 0) : body;
	if (version >= 5) {
		read_entries(table, &header, &table->directories);
		read_entries(table, &header, &table->files);
		return table;
	}
	// Before that, both lists count from 1.
	PUSH(&table->directories, { compile_dir });
	PUSH(&table->files, { 0 });
	for (const char *name; (name = cursor_text(&header)) && *name;)
		PUSH(&table->directories, { name });
	for (const char *name; (name = cursor_text(&header)) && *name;) {
		PUSH(&table->files, { name, cursor_uleb(&header) });
		cursor_uleb(&header); // Time.
		cursor_uleb(&header); // Size.
	}
	return table;
}

void line_table_free(struct line_table *table)
{
	if (!table)
		return;
	FOR_EACH(file, &table->files)
		free(file->path);
	free(table->files.items);
	free(table->directories.items);
	free(table->checkpoints.items);
	free(table->ranges.items);
	free(table);
}

// Each unit reaches a header by its own way. With one spelling, its functions are one row.
static char *simplify_path(char *path)
{
	VEC(char *) parts = { 0 };
	char *simple = xcalloc(strlen(path) + 2, 1), *end = simple;
	bool is_absolute = *path == '/';
	for (char *part; (part = strsep(&path, "/"));) {
		if (!strcmp(part, "..") && parts.count &&
		    strcmp(parts.items[parts.count - 1], "..") != 0)
			parts.count--;
		else if (*part && strcmp(part, ".") != 0)
			PUSH(&parts, part);
	}
	FOR_EACH(part, &parts)
		end = stpcpy(stpcpy(end, is_absolute || part != parts.items ? "/" : ""), *part);
	free(parts.items);
	return simple;
}

static char *join(const char *directory, const char *name)
{
	if (*name == '/' || !directory || !*directory)
		return xstrdup(name);
	return xasprintf("%s/%s", directory, name);
}

static const char *directory_name(const struct line_table *table, uint64_t index)
{
	return index < table->directories.count ? table->directories.items[index].name : NULL;
}

const char *line_table_file(struct line_table *table, uint64_t index)
{
	if (!table || index >= table->files.count)
		return NULL;
	struct entry *file = &table->files.items[index];
	if (file->name && !file->path) {
		// Directory 0 is where the compiler ran, and the others are relative to it.
		AUTO(free) char *inner = join(directory_name(table, file->directory), file->name);
		AUTO(free)
		char *whole = join(file->directory ? directory_name(table, 0) : NULL, inner);
		file->path = simplify_path(whole);
	}
	return file->path;
}

static uint64_t special_advance(const struct line_table *table, unsigned opcode)
{
	return (opcode - table->opcode_base) / table->line_range * table->instruction_size;
}

static bool next_row(const struct line_table *table, struct machine *machine)
{
	struct cursor *opcodes = &machine->opcodes;
	if (machine->ends_sequence)
		*machine = (struct machine){ *opcodes, .file = 1, .line = 1 };
	while (cursor_left(opcodes)) {
		unsigned opcode = (unsigned)cursor_uint(opcodes, 1);
		if (opcode >= table->opcode_base) {
			unsigned step = (opcode - table->opcode_base) % table->line_range;
			machine->line += (uint32_t)table->line_base + step;
			machine->address += special_advance(table, opcode);
			return true;
		}
		switch (opcode) {
		case 0: {
			struct cursor operands = cursor_split(opcodes, cursor_uleb(opcodes));
			uint64_t extended = cursor_uint(&operands, 1);
			if (extended == DW_LNE_set_address)
				machine->address = cursor_uint(&operands, cursor_left(&operands));
			machine->ends_sequence = extended == DW_LNE_end_sequence;
			if (machine->ends_sequence)
				return true;
			break;
		}
		case DW_LNS_copy:
			return true;
		case DW_LNS_advance_pc:
			machine->address += cursor_uleb(opcodes) * table->instruction_size;
			break;
		case DW_LNS_advance_line:
			machine->line += (uint32_t)cursor_sleb(opcodes);
			break;
		case DW_LNS_set_file:
			machine->file = (uint32_t)cursor_uleb(opcodes);
			break;
		case DW_LNS_const_add_pc:
			machine->address += special_advance(table, UINT8_MAX);
			break;
		case DW_LNS_fixed_advance_pc:
			machine->address += cursor_uint(opcodes, 2);
			break;
		default:
			for (unsigned i = 0; i < table->operand_counts[opcode - 1]; i++)
				cursor_uleb(opcodes);
		}
	}
	return false;
}

static void make_checkpoints(struct line_table *table, const struct intervals *code)
{
	table->has_checkpoints = true;
	struct machine machine = { table->opcodes, .ends_sequence = true };
	while (next_row(table, &machine)) {
		// This is a sequence's first row. The machine is left at its last.
		bool is_wanted = intervals_find(code, machine.address);
		for (bool more = true; more && !machine.ends_sequence;) {
			struct machine start = machine;
			for (int i = 0; more && i < ROWS_PER_CHECKPOINT && !machine.ends_sequence;
			     i++)
				more = next_row(table, &machine);
			if (!is_wanted)
				continue;
			intervals_add(&table->ranges, start.address, machine.address,
				      table->checkpoints.count);
			PUSH(&table->checkpoints, start);
		}
	}
	intervals_sort(&table->ranges);
}

void line_table_find(struct line_table *table, const struct intervals *code, uint64_t address,
		     struct source_frame *frame)
{
	if (table && !table->has_checkpoints)
		make_checkpoints(table, code);
	const struct interval *range = table ? intervals_find(&table->ranges, address) : NULL;
	if (!range)
		return;
	struct machine row = table->checkpoints.items[range->value], next = row;
	while (next_row(table, &next) && next.address <= address)
		row = next;
	frame->file = line_table_file(table, row.file);
	frame->line = (int)row.line;
}
