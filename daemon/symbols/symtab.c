#include "daemon/symbols/symtab.h"
#include "common/text.h"
#include "daemon/arch/instructions.h"
#include "daemon/elf/dynamic.h"
#include "daemon/elf/section.h"
#include <inttypes.h>
#include <lzma.h>
#include <sys/param.h>

enum {
	MAX_MINIDEBUGINFO_BYTES = 256 << 20
};

struct alias {
	const char *name; // May end in "@VERSION" or "@@VERSION".
	bool is_local, is_stub;
};

struct symtab {
	VEC(struct alias) aliases;
	// The values are indexes of aliases. A label's range runs to the end of its section.
	struct intervals functions, labels, stubs, variables;
	enum symbol_quality quality;
	void *mini_image;
	Elf *mini;
	char *answer;
};

void symtab_free(struct symtab *symtab)
{
	if (!symtab)
		return;
	elf_end(symtab->mini);
	free(symtab->mini_image);
	free(symtab->aliases.items);
	free(symtab->functions.items);
	free(symtab->labels.items);
	free(symtab->stubs.items);
	free(symtab->variables.items);
	free(symtab->answer);
	free(symtab);
}

static void add_alias(struct symtab *symtab, struct intervals *ranges, uint64_t start, uint64_t end,
		      struct alias alias)
{
	intervals_add(ranges, start, end, symtab->aliases.count);
	PUSH(&symtab->aliases, alias);
}

static void add_table(struct symtab *symtab, Elf *elf, struct symbol_table table,
		      enum symbol_quality quality)
{
	for (GElf_Sym symbol; cursor_copy(&table.symbols, &symbol, sizeof symbol);) {
		int type = GELF_ST_TYPE(symbol.st_info);
		uint64_t start = symbol.st_value, end = start + symbol.st_size;
		GElf_Shdr section = { 0 };
		bool has_section = gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section);
		bool may_be_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
		bool is_code = has_section ? may_be_code && (section.sh_flags & SHF_EXECINSTR)
					   : type == STT_FUNC && symbol.st_shndx;
		bool is_variable = type == STT_OBJECT &&
				   (section.sh_flags & (SHF_WRITE | SHF_EXECINSTR)) == SHF_WRITE;
		const char *name =
			is_code || is_variable ? cursor_text_at(table.names, symbol.st_name) : NULL;
		// On aarch64, $x and $d mark where code and data begin.
		if (!name || !*name || (*name == '$' && !symbol.st_size))
			continue;
		struct alias alias = { name, GELF_ST_BIND(symbol.st_info) == STB_LOCAL };
		if (is_variable)
			add_alias(symtab, &symtab->variables, start, end, alias);
		else if (symbol.st_size)
			add_alias(symtab, &symtab->functions, start, end, alias);
		else
			add_alias(symtab, &symtab->labels, start, section.sh_addr + section.sh_size,
				  alias);
		if (is_code)
			symtab->quality = MAX(symtab->quality, quality);
	}
}

static void add_tables(struct symtab *symtab, Elf *elf)
{
	for (struct section section = { 0 }; section_next(elf, &section);) {
		bool is_full = section.header.sh_type == SHT_SYMTAB;
		struct section names = { elf_getscn(elf, section.header.sh_link) };
		if ((is_full || section.header.sh_type == SHT_DYNSYM) &&
		    gelf_getshdr(names.handle, &names.header))
			add_table(symtab, elf,
				  (struct symbol_table){ section_bytes(&section),
							 section_bytes(&names) },
				  is_full ? SYMBOLS_ALL_NAMES : SYMBOLS_EXPORTED);
	}
}

// MiniDebugInfo is an xz-compressed ELF file that holds the symbols .dynsym lacks.
static void add_minidebuginfo(struct symtab *symtab, struct cursor packed)
{
	lzma_ret result = LZMA_BUF_ERROR;
	size_t size = 0;
	for (size_t room = 8 * cursor_left(&packed);
	     result == LZMA_BUF_ERROR && room <= MAX_MINIDEBUGINFO_BYTES; room *= 2) {
		uint64_t memory_limit = MAX_MINIDEBUGINFO_BYTES;
		size_t read = 0;
		symtab->mini_image = xreallocarray(symtab->mini_image, room, 1);
		result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.at, &read,
						   cursor_left(&packed), symtab->mini_image, &size,
						   room);
	}
	if (result == LZMA_OK && (symtab->mini = elf_memory(symtab->mini_image, size)))
		add_tables(symtab, symtab->mini);
}

static void add_file(struct symtab *symtab, const struct elf_file *file)
{
	Elf *elf = file->elf;
	struct image image;
	if (!section_next(elf, &(struct section){ 0 }) && image_open(&image, file->fd)) {
		size_t size = 0;
		const char *bytes = elf_rawfile(elf, &size);
		add_table(symtab, elf, dynamic_table(&image, cursor_over(bytes, size)),
			  SYMBOLS_EXPORTED);
		image_close(&image);
	}
	add_tables(symtab, elf);
	struct cursor packed = section_bytes_named(elf, ".gnu_debugdata");
	if (cursor_left(&packed) && symtab->quality < SYMBOLS_ALL_NAMES && !symtab->mini)
		add_minidebuginfo(symtab, packed);
}

static size_t name_length(const struct alias *alias)
{
	return strcspn(alias->name, "@");
}

// Lower is better: read before __read, free before cfree, and either before __GI___libc_free.
static uint64_t obscurity(const struct alias *alias, const char *preferred)
{
	size_t length = name_length(alias);
	bool is_preferred =
		preferred && strncmp(alias->name, preferred, length) == 0 && !preferred[length];
	uint64_t rank = alias->is_local;
	rank = rank << 8 | MIN(strspn(alias->name, "_"), UINT8_MAX);
	rank = rank << 1 | !is_preferred;
	return rank << 32 | (uint32_t)length;
}

static const struct alias *best_alias(const struct symtab *symtab, const struct intervals *ranges,
				      uint64_t address, const char *preferred)
{
	const struct interval *first = intervals_find(ranges, address);
	const struct alias *best = NULL;
	for (const struct interval *range = first; range && range->start == first->start;
	     range = intervals_find_next(ranges, range, address)) {
		const struct alias *alias = &symtab->aliases.items[range->value];
		if (!best || obscurity(alias, preferred) < obscurity(best, preferred))
			best = alias;
	}
	return best;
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

// Every linker lays its PLT out differently, but each stub has one jump through a slot of the GOT,
// and the relocation of that slot says where it leads.
static void add_stubs(struct symtab *symtab, Elf *elf)
{
	VEC(struct interval) stubs = { 0 };
	struct intervals slots = { 0 }; // The values are indexes of stubs.
	for (struct section section = { 0 }; section_next(elf, &section);) {
		if (!text_starts_with(section.name, ".plt") && !text_equal(section.name, ".iplt"))
			continue;
		struct cursor code = section_bytes(&section);
		for (uint64_t start = section.header.sh_addr, size; cursor_left(&code);
		     start += size) {
			size = instructions_stub_size(code.at, cursor_left(&code));
			const uint8_t *stub = cursor_take(&code, size);
			if (!stub)
				break;
			uint64_t slot = instructions_stub_slot(stub, size, start);
			if (slot)
				intervals_add(&slots, slot, slot + 1, stubs.count);
			PUSH(&stubs, { start, start + size });
		}
	}
	intervals_sort(&slots);
	for (struct section section = { 0 }; stubs.count && section_next(elf, &section);) {
		Elf_Data *data = section.header.sh_type == SHT_RELA
					 ? elf_getdata(section.handle, NULL)
					 : NULL;
		GElf_Rela change;
		for (int i = 0; data && gelf_getrela(data, i, &change); i++) {
			const struct interval *slot = intervals_find(&slots, change.r_offset);
			if (!slot)
				continue;
			// One without a symbol leads to the IFUNC that chooses the function.
			const struct alias *resolver =
				best_alias(symtab, &symtab->functions, change.r_addend, NULL);
			const char *name =
				symbol_name(elf, section.header.sh_link, GELF_R_SYM(change.r_info));
			const struct interval *stub = &stubs.items[slot->value];
			if (name || resolver)
				add_alias(
					symtab, &symtab->stubs, stub->start, stub->end,
					(struct alias){ name ?: resolver->name, .is_stub = true });
		}
	}
	intervals_sort(&symtab->stubs);
	free(stubs.items);
	free(slots.items);
}

struct symtab *symtab_read(const struct elf_file *module, const struct elf_file *debug)
{
	struct symtab *symtab = NEW(struct symtab);
	if (debug)
		add_file(symtab, debug);
	if (module)
		add_file(symtab, module);
	intervals_sort(&symtab->functions);
	intervals_sort(&symtab->labels);
	intervals_sort(&symtab->variables);
	if (module)
		add_stubs(symtab, module->elf);
	return symtab;
}

enum symbol_quality symtab_quality(const struct symtab *symtab)
{
	return symtab->quality;
}

static const char *spell(struct symtab *symtab, const struct alias *alias)
{
	if (!alias)
		return NULL;
	free(symtab->answer);
	symtab->answer = xasprintf("%.*s%s", (int)name_length(alias), alias->name,
				   alias->is_stub ? "@plt" : "");
	return symtab->answer;
}

const char *symtab_find(struct symtab *symtab, uint64_t address, const char *preferred)
{
	const struct alias *stub = best_alias(symtab, &symtab->stubs, address, NULL);
	const struct alias *code =
		stub ? stub : best_alias(symtab, &symtab->functions, address, preferred);
	if (code)
		return spell(symtab, code);
	const struct interval *variable = intervals_find(&symtab->variables, address);
	const char *name = spell(symtab, best_alias(symtab, &symtab->variables, address, NULL));
	if (!name || address == variable->start)
		return name;
	AUTO(free) char *base = symtab->answer;
	return symtab->answer = xasprintf("%s+%#" PRIx64, base, address - variable->start);
}

const struct interval *symtab_function(const struct symtab *symtab, uint64_t address)
{
	return intervals_find(&symtab->functions, address);
}

const struct interval *symtab_variable(const struct symtab *symtab, uint64_t address,
				       const char **name)
{
	const struct alias *alias = best_alias(symtab, &symtab->variables, address, NULL);
	*name = alias ? alias->name : NULL;
	return intervals_find(&symtab->variables, address);
}

const char *symtab_find_label(struct symtab *symtab, uint64_t address, uint64_t entry_start)
{
	const struct interval *label = intervals_find(&symtab->labels, address);
	const struct interval *function = intervals_preceding(&symtab->functions, address);
	if (!label || (function && function->start >= label->start))
		return NULL;
	// With no entry to go by, only a full table shows that no other function began in between.
	bool reaches =
		entry_start ? label->start >= entry_start : symtab->quality == SYMBOLS_ALL_NAMES;
	return reaches ? spell(symtab, best_alias(symtab, &symtab->labels, address, NULL)) : NULL;
}
