// Every linker lays its stubs out differently, but each stub has one jump through a slot of the
// GOT, and the relocation of that slot says where it leads.
#include "daemon/symbols/plt.h"
#include "common/text.h"
#include "daemon/arch/instructions.h"
#include "daemon/elf/intervals.h"
#include "daemon/elf/section.h"

struct reader {
	Elf *elf;
	struct plt_stubs stubs;
	struct intervals slots; // The values are indexes of stubs.
};

static void add_stubs(struct reader *reader, const struct section *section)
{
	struct cursor code = section_bytes(section);
	size_t size = instructions_stub_size(code.at, cursor_left(&code));
	uint64_t start = section->header.sh_addr;
	for (const uint8_t *stub; (stub = cursor_take(&code, size)); start += size) {
		uint64_t slot = instructions_stub_slot(stub, size, start);
		if (!slot)
			continue;
		intervals_add(&reader->slots, slot, slot + 1, reader->stubs.count);
		PUSH(&reader->stubs, { start, start + size });
	}
}

static const char *symbol_name(Elf *elf, size_t table_index, size_t symbol_index)
{
	Elf_Scn *table = elf_getscn(elf, table_index);
	GElf_Shdr header;
	GElf_Sym symbol;
	if (!symbol_index || !gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), (int)symbol_index, &symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol.st_name);
}

static void apply_relocations(struct reader *reader, const struct section *section)
{
	Elf_Data *data = elf_getdata(section->handle, NULL);
	GElf_Rela relocation;
	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		const struct interval *slot = intervals_find(&reader->slots, relocation.r_offset);
		if (!slot)
			continue;
		struct plt_stub *stub = &reader->stubs.items[slot->value];
		stub->name = symbol_name(reader->elf, section->header.sh_link,
					 GELF_R_SYM(relocation.r_info));
		stub->resolver = (uint64_t)relocation.r_addend;
	}
}

struct plt_stubs plt_read(Elf *elf)
{
	struct reader reader = { elf };
	GElf_Ehdr header;
	if (!gelf_getehdr(elf, &header) || header.e_machine != ARCH_ELF_MACHINE)
		return reader.stubs;
	for (struct section section = { 0 }; section_next(elf, &section);)
		if (text_starts_with(section.name, ".plt") || text_equal(section.name, ".iplt"))
			add_stubs(&reader, &section);
	intervals_sort(&reader.slots);
	for (struct section section = { 0 }; reader.stubs.count && section_next(elf, &section);)
		if (section.header.sh_type == SHT_RELA)
			apply_relocations(&reader, &section);
	free(reader.slots.items);
	return reader.stubs;
}
