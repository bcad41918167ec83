#include "daemon/runtimes/jit/object.h"
#include "common/alloc.h"
#include "daemon/arch/registers.h"
#include <string.h>

struct object {
	uint8_t *bytes;
	size_t size;
	Elf64_Shdr *sections;
	size_t count;
};

bool jit_object_is_valid(const Elf64_Ehdr *header, uint64_t size)
{
	return !memcmp(header->e_ident, ELFMAG, SELFMAG) &&
	       header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == ARCH_ELF_MACHINE &&
	       header->e_type == ET_REL && header->e_shoff % 8 == 0 && header->e_shoff <= size &&
	       header->e_shnum <= (size - header->e_shoff) / sizeof(Elf64_Shdr);
}

// Where element `index` of a section is, or NULL if it has none such.
static uint8_t *element(const struct object *object, uint64_t section, uint64_t index, size_t size)
{
	const Elf64_Shdr *header = section < object->count ? &object->sections[section] : NULL;
	if (!header || header->sh_offset > object->size ||
	    header->sh_size > object->size - header->sh_offset || index >= header->sh_size / size)
		return NULL;
	return object->bytes + header->sh_offset + index * size;
}

static void place_symbols(const struct object *object, size_t table)
{
	Elf64_Sym symbol;
	uint8_t *at;
	for (size_t i = 0; (at = element(object, table, i, sizeof symbol)); i++) {
		memcpy(&symbol, at, sizeof symbol);
		if (symbol.st_shndx < object->count)
			symbol.st_value += object->sections[symbol.st_shndx].sh_addr;
		memcpy(at, &symbol, sizeof symbol);
	}
}

static void apply(const struct object *object, const Elf64_Shdr *table, const Elf64_Rela *change)
{
	size_t width = arch_relocation_width(ELF64_R_TYPE(change->r_info));
	Elf64_Sym symbol;
	const uint8_t *symbol_at =
		element(object, table->sh_link, ELF64_R_SYM(change->r_info), sizeof symbol);
	uint8_t *at = element(object, table->sh_info, change->r_offset, 1);
	if (!width || !symbol_at || !at ||
	    !element(object, table->sh_info, change->r_offset + width - 1, 1))
		return;
	memcpy(&symbol, symbol_at, sizeof symbol);
	uint64_t value = symbol.st_value + change->r_addend;
	memcpy(at, &value, width);
}

static void relocate(const struct object *object, size_t index)
{
	const Elf64_Shdr table = object->sections[index];
	if (table.sh_info >= object->count ||
	    (object->sections[table.sh_info].sh_flags & SHF_ALLOC))
		return;
	Elf64_Rela change;
	const uint8_t *at;
	for (size_t i = 0; (at = element(object, index, i, sizeof change)); i++) {
		memcpy(&change, at, sizeof change);
		apply(object, &table, &change);
	}
}

bool jit_object_link(uint8_t *bytes, size_t size)
{
	Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
	if (size < sizeof *header || !jit_object_is_valid(header, size))
		return false;
	struct object object = { bytes, size, (Elf64_Shdr *)(bytes + header->e_shoff),
				 header->e_shnum };
	header->e_type = ET_DYN;
	size_t room = size;
	for (size_t i = 0; i < object.count; i++) {
		Elf64_Shdr *section = &object.sections[i];
		section->sh_addr = section->sh_flags & SHF_EXECINSTR ? section->sh_offset : 0;
		// Tables that overlap would make the work grow with the square of the size.
		bool is_table = section->sh_type == SHT_SYMTAB || section->sh_type == SHT_RELA;
		if (is_table && __builtin_sub_overflow(room, section->sh_size, &room))
			return false;
	}
	// A relocation may rewrite the section headers, so what was checked is kept apart.
	AUTO(free) Elf64_Shdr *checked = xcalloc(object.count + 1, sizeof *checked);
	object.sections = memcpy(checked, object.sections, object.count * sizeof *checked);
	for (size_t i = 0; i < object.count; i++)
		if (object.sections[i].sh_type == SHT_SYMTAB)
			place_symbols(&object, i);
	for (size_t i = 0; i < object.count; i++)
		if (object.sections[i].sh_type == SHT_RELA)
			relocate(&object, i);
	return true;
}

uint64_t jit_object_find_code(const uint8_t *bytes, size_t size, uint64_t index, uint64_t code_size)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
	if (size < sizeof *header || !jit_object_is_valid(header, size) || index >= header->e_shnum)
		return 0;
	const Elf64_Shdr *section = (const Elf64_Shdr *)(bytes + header->e_shoff) + index;
	bool fits = (section->sh_flags & SHF_EXECINSTR) && section->sh_size == code_size;
	return fits ? section->sh_offset : 0;
}
