#include "daemon/elf/image.h"
#include "common/alloc.h"
#include "common/text.h"
#include "daemon/arch/registers.h"
#include <inttypes.h>
#include <lzma.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	MOST_SEGMENTS = 65536 / sizeof(Elf64_Phdr),
	MOST_NAME_BYTES = 16 << 20,
	MOST_NOTE_BYTES = 32 << 10,
	LONGEST_BUILD_ID = 64,
};

static bool read_exactly(const struct image *image, uint64_t offset, void *buffer, size_t size)
{
	return pread(image->fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

uint8_t *image_load(const struct image *image, uint64_t offset, uint64_t size)
{
	if (offset > image->size || size > MIN(image->size - offset, IMAGE_MOST_BYTES))
		return NULL;
	AUTO(free) uint8_t *bytes = xmalloc(size + 1);
	return read_exactly(image, offset, bytes, size) ? TAKE(bytes) : NULL;
}

bool image_open(struct image *image, int fd)
{
	*image = (struct image){ .fd = fd };
	const Elf64_Ehdr *header = &image->header;
	struct stat file;
	if (fstat(fd, &file) || !read_exactly(image, 0, &image->header, sizeof *header) ||
	    memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    header->e_machine != ARCH_ELF_MACHINE || header->e_phnum > MOST_SEGMENTS)
		return false;
	image->size = file.st_size;
	image->segments.items = (Elf64_Phdr *)image_load(image, header->e_phoff,
							 header->e_phnum * sizeof(Elf64_Phdr));
	image->segments.count = image->segments.items ? header->e_phnum : 0;
	return image->segments.items;
}

void image_close(struct image *image)
{
	free(image->segments.items);
}

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type)
{
	FOR_EACH(segment, &image->segments)
		if (segment->p_type == type)
			return segment;
	return NULL;
}

const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address)
{
	FOR_EACH(segment, &image->segments)
		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_memsz)
			return segment;
	return NULL;
}

size_t image_locate(const struct image *image, uint64_t address, uint64_t *offset)
{
	const Elf64_Phdr *segment = image_segment_at(image, address);
	if (!segment || address - segment->p_vaddr >= segment->p_filesz)
		return 0;
	*offset = address - segment->p_vaddr + segment->p_offset;
	return segment->p_filesz - (address - segment->p_vaddr);
}

bool image_read(const struct image *image, uint64_t address, void *buffer, size_t size)
{
	uint64_t offset = 0;
	return image_locate(image, address, &offset) && read_exactly(image, offset, buffer, size);
}

bool image_section(const struct image *image, const char *name, Elf64_Shdr *out)
{
	const Elf64_Ehdr *header = &image->header;
	AUTO(free)
	Elf64_Shdr *sections =
		(Elf64_Shdr *)image_load(image, header->e_shoff, header->e_shnum * sizeof *out);
	if (!sections || header->e_shstrndx >= header->e_shnum)
		return false;
	size_t size = MIN(sections[header->e_shstrndx].sh_size, MOST_NAME_BYTES);
	AUTO(free) uint8_t *names = image_load(image, sections[header->e_shstrndx].sh_offset, size);
	size_t length = strlen(name) + 1;
	for (size_t i = 0; names && i < header->e_shnum; i++) {
		*out = sections[i];
		if (out->sh_type != SHT_NOBITS && out->sh_name + length <= size &&
		    !memcmp(names + out->sh_name, name, length))
			return true;
	}
	return false;
}

bool note_next(struct cursor *notes, struct note *out)
{
	uint64_t owner_size = cursor_uint(notes, sizeof(Elf64_Word));
	uint64_t size = cursor_uint(notes, sizeof(Elf64_Word));
	out->type = cursor_uint(notes, sizeof(Elf64_Word));
	out->owner = cursor_text_at(cursor_split(notes, roundup(owner_size, 4)), 0) ?: "";
	out->contents = cursor_split(notes, size);
	cursor_take(notes, MIN(-size % 4, cursor_left(notes)));
	return !notes->failed;
}

char *build_id_format(const uint8_t *bytes, size_t size)
{
	char *text = xcalloc(size + 1, 2);
	for (size_t i = 0; i < size; i++)
		snprintf(text + 2 * i, 3, "%02x", bytes[i]);
	return text;
}

char *note_build_id(struct cursor notes)
{
	for (struct note note; note_next(&notes, &note);) {
		size_t length = cursor_left(&note.contents);
		if (note.type == NT_GNU_BUILD_ID && text_equal(note.owner, "GNU") && length &&
		    length <= LONGEST_BUILD_ID)
			return build_id_format(note.contents.at, length);
	}
	return NULL;
}

char *image_build_id(const struct image *image)
{
	char *build_id = NULL;
	FOR_EACH(segment, &image->segments) {
		if (segment->p_type != PT_NOTE || build_id)
			continue;
		size_t size = MIN(segment->p_filesz, MOST_NOTE_BYTES);
		AUTO(free) uint8_t *bytes = image_load(image, segment->p_offset, size);
		build_id = note_build_id(cursor_over(bytes, size));
	}
	return build_id;
}

char *image_identify(const struct image *image)
{
	char *build_id = image_build_id(image);
	if (build_id)
		return build_id;
	uint8_t buffer[32 << 10];
	uint64_t hash = image->size;
	ssize_t got;
	for (off_t at = 0; at < IMAGE_MOST_BYTES; at += got) {
		got = pread(image->fd, buffer, sizeof buffer, at);
		if (got <= 0)
			break;
		hash = lzma_crc64(buffer, got, hash);
	}
	return xasprintf("hash:%016" PRIx64, hash);
}

char *image_identify_file(int fd)
{
	struct image image;
	bool is_loadable = image_open(&image, fd) && image.header.e_type != ET_REL;
	char *build_id = is_loadable ? image_identify(&image) : NULL;
	image_close(&image);
	return build_id;
}
