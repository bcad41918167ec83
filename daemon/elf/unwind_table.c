#include "daemon/elf/unwind_table.h"
#include "common/alloc.h"
#include "daemon/elf/inflate.h"
#include "daemon/elf/intervals.h"
#include <dwarf.h>
#include <sys/param.h>

enum {
	FORMAT_MASK = 0x0f,
	BASE_MASK = 0x70,
	LONGEST_COMMON_ENTRY = 256,
	LONGEST_ENTRY = 1 << 20,
	MOST_ENTRIES = 2 << 20, // Twice as many as a web browser has.
};

struct unwind_table {
	uint8_t *bytes; // .eh_frame, then .debug_frame.
	size_t eh_size, size;
	uint64_t eh_address;
	struct intervals entries; // The values are offsets in `bytes`.
};

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_uint(cursor, sizeof(uint64_t));
	case DW_EH_PE_udata4:
		return cursor_uint(cursor, sizeof(uint32_t));
	case DW_EH_PE_sdata4:
		return (uint64_t)(int32_t)cursor_uint(cursor, sizeof(int32_t));
	default:
		cursor->failed = true;
		return 0;
	}
}

// What follows the length of the entry at `offset`. It begins with an id of *id_size bytes.
static struct cursor entry_at(const struct unwind_table *table, uint64_t offset, size_t *id_size)
{
	struct cursor rest = cursor_from(unwind_table_bytes(table), offset);
	uint64_t length = cursor_uint(&rest, sizeof(uint32_t));
	*id_size = length == UINT32_MAX ? sizeof(uint64_t) : sizeof(uint32_t);
	return cursor_split(&rest, length == UINT32_MAX ? cursor_uint(&rest, *id_size) : length);
}

// Reads the entry that `out` shares with others, which says how the fields of `out` are encoded.
static bool read_common(const struct unwind_table *table, uint64_t offset, struct unwind_entry *out,
			uint8_t *encoding, bool *is_augmented)
{
	size_t id_size;
	struct cursor fields = entry_at(table, offset, &id_size);
	if (cursor_left(&fields) > LONGEST_COMMON_ENTRY)
		return false;
	cursor_take(&fields, id_size);
	uint64_t version = cursor_uint(&fields, 1);
	const char *letters = cursor_text(&fields) ?: "";
	cursor_take(&fields, version >= 4 ? 2 : 0); // The sizes of addresses and segments.
	out->code_factor = cursor_uleb(&fields);
	out->data_factor = cursor_sleb(&fields);
	out->return_register = version == 1 ? cursor_uint(&fields, 1) : cursor_uleb(&fields);
	*is_augmented = *letters == 'z';
	struct cursor data = cursor_split(&fields, *is_augmented ? cursor_uleb(&fields) : 0);
	for (; *letters; letters++) {
		out->is_signal_frame |= *letters == 'S';
		if (*letters == 'R')
			*encoding = (uint8_t)cursor_uint(&data, 1);
		if (*letters == 'L')
			cursor_take(&data, 1);
		if (*letters == 'P')
			read_encoded(&data, (uint8_t)cursor_uint(&data, 1));
	}
	out->initial = fields;
	return !fields.failed && !data.failed;
}

// False for a common entry, and for one that makes no sense.
static bool read_entry(const struct unwind_table *table, uint64_t offset, struct unwind_entry *out)
{
	size_t id_size;
	struct cursor fields = entry_at(table, offset, &id_size);
	bool is_eh = offset < table->eh_size, is_augmented = false;
	uint64_t here = fields.at - table->bytes, id = cursor_uint(&fields, id_size);
	uint8_t encoding = DW_EH_PE_absptr;
	*out = (struct unwind_entry){ 0 };
	if (fields.failed || cursor_left(&fields) > LONGEST_ENTRY ||
	    (is_eh ? !id : id >= table->size) ||
	    !read_common(table, is_eh ? here - id : table->eh_size + id, out, &encoding,
			 &is_augmented))
		return false;
	out->start = read_encoded(&fields, encoding);
	if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
		out->start += table->eh_address + here + id_size;
	out->end = out->start + read_encoded(&fields, encoding);
	cursor_take(&fields, is_augmented ? cursor_uleb(&fields) : 0);
	out->program = fields;
	// The linker leaves 0 for a function that it has dropped.
	return !fields.failed && out->start;
}

static void list_entries(struct unwind_table *table, size_t offset, size_t end)
{
	for (size_t count = 0, id_size; offset < end && count < MOST_ENTRIES; count++) {
		struct unwind_entry entry;
		if (read_entry(table, offset, &entry))
			intervals_add(&table->entries, entry.start, entry.end, offset);
		struct cursor fields = entry_at(table, offset, &id_size);
		if (!cursor_left(&fields))
			return;
		offset = fields.end - table->bytes;
	}
}

// Without section headers, the table's index says where it begins, and an empty entry ends it.
static bool find_by_index(const struct image *image, Elf64_Shdr *out)
{
	const Elf64_Phdr *index = image_segment(image, PT_GNU_EH_FRAME);
	struct {
		uint8_t version, encoding, others[2];
		int32_t distance;
	} header;
	if (!index || !image_read(image, index->p_vaddr, &header, sizeof header) ||
	    header.encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return false;
	out->sh_addr = index->p_vaddr + offsetof(__typeof__(header), distance) + header.distance;
	out->sh_size = image_locate(image, out->sh_addr, &out->sh_offset);
	return out->sh_size;
}

static void add_debug_frame(struct unwind_table *table, const struct image *image)
{
	Elf64_Shdr section;
	bool is_old = !image_section(image, ".debug_frame", &section);
	if (is_old && !image_section(image, ".zdebug_frame", &section))
		return;
	AUTO(free) uint8_t *stored = image_load(image, section.sh_offset, section.sh_size);
	struct cursor bytes = cursor_over(stored, section.sh_size);
	if (is_old || (section.sh_flags & SHF_COMPRESSED)) {
		AUTO(error_free) struct error *err = inflate_section(&bytes, IMAGE_MOST_BYTES);
		if (err)
			return;
		free(stored);
		stored = (uint8_t *)bytes.at;
	}
	table->size += cursor_left(&bytes);
	table->bytes = xreallocarray(table->bytes, table->size + 1, 1);
	memcpy(table->bytes + table->eh_size, bytes.at, cursor_left(&bytes));
}

struct unwind_table *unwind_table_read(const struct image *image)
{
	struct unwind_table *table = NEW(struct unwind_table);
	Elf64_Shdr section;
	if (image_section(image, ".eh_frame", &section) || find_by_index(image, &section)) {
		table->bytes = image_load(image, section.sh_offset, section.sh_size);
		table->size = table->eh_size = table->bytes ? section.sh_size : 0;
		table->eh_address = section.sh_addr;
	}
	add_debug_frame(table, image);
	list_entries(table, 0, table->eh_size);
	list_entries(table, table->eh_size, table->size);
	intervals_sort(&table->entries);
	return table;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	free(table->bytes);
	free(table->entries.items);
	free(table);
}

bool unwind_table_find(const struct unwind_table *table, uint64_t address, struct unwind_entry *out)
{
	const struct interval *found = intervals_preceding(&table->entries, address);
	return found && address < found->end && read_entry(table, found->value, out);
}

void unwind_table_widest_gap(const struct unwind_table *table, uint64_t *start, uint64_t *end)
{
	*start = *end = 0;
	for (size_t i = 1; i < table->entries.count; i++) {
		uint64_t from = table->entries.items[i - 1].end, to = table->entries.items[i].start;
		if (to > from && to - from > *end - *start) {
			*start = from;
			*end = to;
		}
	}
}

struct cursor unwind_table_bytes(const struct unwind_table *table)
{
	return cursor_over(table->bytes, table->size);
}
