#include "daemon/elf/dynamic.h"
#include <sys/param.h>

enum {
	MOST_TAGS = 512,
	LONGEST_CHAIN = 1024,
	LONGEST_NAME = 256,
};

// Addresses, or 0.
struct tables {
	uint64_t symbols, names, hashes, old_hashes, versions;
};

static struct tables find_tables(const struct image *image)
{
	struct tables tables = { 0 };
	const Elf64_Phdr *segment = image_segment(image, PT_DYNAMIC);
	Elf64_Dyn tags[MOST_TAGS];
	size_t count = segment ? MIN(segment->p_filesz / sizeof *tags, MOST_TAGS) : 0;
	if (!count || !image_read(image, segment->p_vaddr, tags, count * sizeof *tags))
		return tables;
	for (const Elf64_Dyn *tag = tags; tag < tags + count && tag->d_tag != DT_NULL; tag++) {
		if (tag->d_tag == DT_SYMTAB)
			tables.symbols = tag->d_un.d_ptr;
		else if (tag->d_tag == DT_STRTAB)
			tables.names = tag->d_un.d_ptr;
		else if (tag->d_tag == DT_GNU_HASH)
			tables.hashes = tag->d_un.d_ptr;
		else if (tag->d_tag == DT_HASH)
			tables.old_hashes = tag->d_un.d_ptr;
		else if (tag->d_tag == DT_VERSYM)
			tables.versions = tag->d_un.d_ptr;
	}
	return tables;
}

bool dynamic_find(const struct image *image, const char *name, Elf64_Sym *out)
{
	struct tables tables = find_tables(image);
	struct {
		uint32_t buckets, first_symbol, filter_words, filter_shift;
	} header;
	char found[LONGEST_NAME];
	size_t size = strlen(name) + 1;
	if (!tables.hashes || size > sizeof found ||
	    !image_read(image, tables.hashes, &header, sizeof header) || !header.buckets)
		return false;
	uint32_t hash = 5381, first, link = 0;
	for (const char *letter = name; *letter; letter++)
		hash = hash * 33 + (uint8_t)*letter;
	uint64_t buckets = tables.hashes + sizeof header + header.filter_words * sizeof(uint64_t);
	uint64_t links = buckets + header.buckets * sizeof link;
	if (!image_read(image, buckets + hash % header.buckets * sizeof first, &first,
			sizeof first) ||
	    first < header.first_symbol)
		return false;
	// A link is the symbol's hash, with the low bit set on the last of a chain.
	for (uint64_t i = first; i - first < LONGEST_CHAIN && !(link & 1); i++) {
		if (!image_read(image, links + (i - header.first_symbol) * sizeof link, &link,
				sizeof link))
			return false;
		if ((link | 1) == (hash | 1) &&
		    image_read(image, tables.symbols + i * sizeof *out, out, sizeof *out) &&
		    out->st_shndx != SHN_UNDEF &&
		    image_read(image, tables.names + out->st_name, found, size) &&
		    !memcmp(found, name, size))
			return true;
	}
	return false;
}

// From an address to the end of its segment.
static struct cursor loaded_at(const struct image *image, struct cursor file, uint64_t address)
{
	uint64_t offset = 0;
	size_t size = address ? image_locate(image, address, &offset) : 0;
	cursor_take(&file, offset);
	return cursor_split(&file, size);
}

struct symbol_table dynamic_table(const struct image *image, struct cursor file)
{
	struct tables tables = find_tables(image);
	struct symbol_table table = { loaded_at(image, file, tables.symbols),
				      loaded_at(image, file, tables.names) };
	// Nothing gives the table's size, but every linker puts one of these right after it.
	const uint64_t neighbours[] = { tables.names, tables.hashes, tables.old_hashes,
					tables.versions };
	for (size_t i = 0; i < ARRAY_SIZE(neighbours); i++)
		if (neighbours[i] - tables.symbols < cursor_left(&table.symbols))
			table.symbols.end = table.symbols.at + (neighbours[i] - tables.symbols);
	return table;
}
