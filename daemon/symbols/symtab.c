#include "daemon/symbols/symtab.h"
#include "daemon/elf/dynamic.h"
#include "daemon/elf/section.h"
#include "daemon/symbols/plt.h"
#include <inttypes.h>
#include <lzma.h>
#include <pthread.h>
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

struct symtab *symtab_new(void)
{
	return NEW(struct symtab);
}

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

// The end of the code that a symbol is in, or 0 if it does not name code.
static uint64_t code_end(Elf *elf, const GElf_Sym *symbol)
{
	int type = GELF_ST_TYPE(symbol->st_info);
	GElf_Shdr section;
	if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
		return 0;
	if (!gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section))
		return type == STT_FUNC && symbol->st_shndx ? symbol->st_value + symbol->st_size
							    : 0;
	return section.sh_flags & SHF_EXECINSTR ? section.sh_addr + section.sh_size : 0;
}

static void add_symbol(struct symtab *symtab, const GElf_Sym *symbol, const char *name,
		       uint64_t section_end)
{
	uint64_t start = symbol->st_value;
	if (symbol->st_size)
		intervals_add(&symtab->functions, start, start + symbol->st_size,
			      symtab->aliases.count);
	else
		intervals_add(&symtab->labels, start, section_end, symtab->aliases.count);
	PUSH(&symtab->aliases, { name, GELF_ST_BIND(symbol->st_info) == STB_LOCAL });
}

// Any of these may hold a lock that a thread is found waiting for.
static void add_variable(struct symtab *symtab, const GElf_Sym *symbol, const char *name)
{
	if (!name || !*name || symbol->st_size < sizeof(pthread_mutex_t))
		return;
	intervals_add(&symtab->variables, symbol->st_value, symbol->st_value + symbol->st_size,
		      symtab->aliases.count);
	PUSH(&symtab->aliases, { name, GELF_ST_BIND(symbol->st_info) == STB_LOCAL });
}

static bool is_variable(Elf *elf, const GElf_Sym *symbol)
{
	GElf_Shdr section;
	return GELF_ST_TYPE(symbol->st_info) == STT_OBJECT &&
	       gelf_getshdr(elf_getscn(elf, symbol->st_shndx), &section) &&
	       (section.sh_flags & (SHF_WRITE | SHF_EXECINSTR)) == SHF_WRITE;
}

static void add_table(struct symtab *symtab, Elf *elf, struct symbol_table table,
		      enum symbol_quality quality)
{
	for (GElf_Sym symbol; cursor_copy(&table.symbols, &symbol, sizeof symbol);) {
		if (is_variable(elf, &symbol))
			add_variable(symtab, &symbol, cursor_text_at(table.names, symbol.st_name));
		uint64_t end = code_end(elf, &symbol);
		const char *name = end ? cursor_text_at(table.names, symbol.st_name) : NULL;
		if (!name || !*name)
			continue;
		add_symbol(symtab, &symbol, name, end);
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

void symtab_add_file(struct symtab *symtab, const struct elf_file *file)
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

void symtab_finish(struct symtab *symtab, Elf *elf)
{
	intervals_sort(&symtab->functions);
	intervals_sort(&symtab->labels);
	intervals_sort(&symtab->variables);
	struct plt_stubs stubs = plt_read(elf);
	FOR_EACH(stub, &stubs) {
		const struct alias *resolver =
			stub->name ? NULL
				   : best_alias(symtab, &symtab->functions, stub->resolver, NULL);
		const char *name = resolver ? resolver->name : stub->name;
		if (!name)
			continue;
		intervals_add(&symtab->stubs, stub->start, stub->end, symtab->aliases.count);
		PUSH(&symtab->aliases, { name, .is_stub = true });
	}
	intervals_sort(&symtab->stubs);
	free(stubs.items);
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

static const char *find_variable(struct symtab *symtab, uint64_t address)
{
	const struct interval *variable = intervals_find(&symtab->variables, address);
	const char *name = spell(symtab, best_alias(symtab, &symtab->variables, address, NULL));
	if (!name || address == variable->start)
		return name;
	AUTO(free) char *base = symtab->answer;
	return symtab->answer = xasprintf("%s+%#" PRIx64, base, address - variable->start);
}

const char *symtab_find(struct symtab *symtab, uint64_t address, const char *preferred)
{
	const struct alias *stub = best_alias(symtab, &symtab->stubs, address, NULL);
	const struct alias *code =
		stub ? stub : best_alias(symtab, &symtab->functions, address, preferred);
	return code ? spell(symtab, code) : find_variable(symtab, address);
}

const char *symtab_find_label(struct symtab *symtab, uint64_t address,
			      const struct interval *unwind_range)
{
	const struct interval *label = intervals_find(&symtab->labels, address);
	const struct interval *function = intervals_preceding(&symtab->functions, address);
	if (!label || (function && function->start >= label->start))
		return NULL;
	// With no range to go by, only a full table shows that no other function began in between.
	bool reaches = unwind_range ? label->start >= unwind_range->start
				    : symtab->quality == SYMBOLS_ALL_NAMES;
	return reaches ? spell(symtab, best_alias(symtab, &symtab->labels, address, NULL)) : NULL;
}
