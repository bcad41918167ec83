// The format is that of pcHeader, _func, inlinedCall and moduledata in Go's runtime package.
#include "daemon/runtimes/go/table.h"
#include "common/alloc.h"
#include "daemon/elf/section.h"

enum {
	POINTER = sizeof(uint64_t)
};

// Indexes of pointers in pcHeader and moduledata.
enum {
	HEADER_FUNCTION_COUNT = 1,
	HEADER_TEXT = 3,
	HEADER_NAMES,
	HEADER_UNITS,
	HEADER_FILES,
	HEADER_VALUES,
	HEADER_FUNCTIONS
};
enum {
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_ADDED_IN_1_27 = 3,
};
static const struct go_layout layouts[] = {
	{ { 0xf1, 0xff, 0xff, 0xff }, 11, 4, 1, 2, 40 }, // Since 1.20.
	{ { 0xf0, 0xff, 0xff, 0xff }, 10, 5, 3, 4, 38 }, // 1.18 and 1.19.
};

static struct cursor bytes_at(Elf *elf, uint64_t address)
{
	for (struct section section = { 0 }; section_next(elf, &section);)
		if ((section.header.sh_flags & SHF_ALLOC) && section.header.sh_type != SHT_NOBITS &&
		    address - section.header.sh_addr < section.header.sh_size)
			return cursor_from(section_bytes(&section),
					   address - section.header.sh_addr);
	return cursor_over(NULL, 0);
}

// Finds moduledata, which has no symbol in a stripped file, by its first two pointers.
static void read_moduledata(struct go_table *table, Elf *elf, uint64_t header, uint64_t names)
{
	static const char *const homes[] = { ".go.module", ".noptrdata" };
	const uint64_t pointers[] = { header, [MODULE_NAMES] = names };
	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		struct cursor data = section_bytes_named(elf, homes[i]);
		data.at = memmem(data.at, cursor_left(&data), pointers, sizeof pointers);
		if (!data.at)
			continue;
		table->text = cursor_element(data, MODULE_TEXT, POINTER);
		// 1.27 moved gofunc and kept the magic. gofunc is never below the address before
		// it, and the offset that took its place always is.
		size_t at = table->layout->module_funcdata;
		if (cursor_element(data, at, POINTER) < cursor_element(data, at - 1, POINTER))
			at += MODULE_ADDED_IN_1_27;
		table->funcdata = bytes_at(elf, cursor_element(data, at, POINTER));
	}
}

static struct cursor part(struct cursor header, size_t field)
{
	return cursor_from(header, cursor_element(header, field, POINTER));
}

static struct go_table *read_header(Elf *elf, const struct go_layout *layout, struct cursor header,
				    uint64_t address)
{
	struct go_table table = {
		.layout = layout,
		.instruction_size = cursor_element(header, sizeof layout->magic, 1),
		.function_count = cursor_element(header, HEADER_FUNCTION_COUNT, POINTER),
		.text = cursor_element(header, HEADER_TEXT, POINTER),
		.names = part(header, HEADER_NAMES),
		.units = part(header, HEADER_UNITS),
		.files = part(header, HEADER_FILES),
		.values = part(header, HEADER_VALUES),
		.functions = part(header, HEADER_FUNCTIONS),
		.funcdata = cursor_over(NULL, 0),
	};
	if (cursor_element(header, sizeof layout->magic + 1, 1) != POINTER ||
	    table.function_count >= cursor_left(&table.functions) / 2 / GO_WORD)
		return NULL;
	read_moduledata(&table, elf, address, address + (uint64_t)(table.names.at - header.at));
	return table.text ? memcpy(NEW(struct go_table), &table, sizeof table) : NULL;
}

static struct go_table *search_section(Elf *elf, const struct section *section,
				       const struct go_layout *layout)
{
	struct cursor whole = section_bytes(section), rest = whole;
	while ((rest.at =
			memmem(rest.at, cursor_left(&rest), layout->magic, sizeof layout->magic))) {
		uint64_t address = section->header.sh_addr + (uint64_t)(rest.at - whole.at);
		struct go_table *table = read_header(elf, layout, rest, address);
		if (table)
			return table;
		rest.at++;
	}
	return NULL;
}

struct go_table *go_table_open(Elf *elf)
{
	// An external linker merges the table into the last of these.
	static const char *const homes[] = { ".gopclntab", ".data.rel.ro.gopclntab",
					     ".data.rel.ro" };
	struct section section;
	struct go_table *table = NULL;
	if (!section_find(elf, ".noptrdata", &section))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(homes); i++)
		for (size_t j = 0; !table && j < ARRAY_SIZE(layouts); j++)
			if (section_find(elf, homes[i], &section))
				table = search_section(elf, &section, &layouts[j]);
	return table;
}

// Pairs of (start, offset of the _func), and then the end of the last function.
uint64_t go_function_start(const struct go_table *table, size_t index)
{
	return table->text + go_word(table->functions, 2 * index);
}

struct cursor go_function(const struct go_table *table, size_t index)
{
	return cursor_from(table->functions, go_word(table->functions, 2 * index + 1));
}

int32_t go_value_at(struct cursor changes, uint64_t instruction_size, uint64_t pc_offset)
{
	uint32_t value = UINT32_MAX;
	for (uint64_t end = 0; !changes.failed;) {
		uint32_t zigzag = (uint32_t)cursor_uleb(&changes);
		if (!zigzag && end)
			break;
		value += zigzag >> 1 ^ -(zigzag & 1);
		end += cursor_uleb(&changes) * instruction_size;
		if (pc_offset < end)
			return (int32_t)value;
	}
	return -1;
}
