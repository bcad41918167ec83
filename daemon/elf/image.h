// An ELF file for this machine, read piece by piece.
//
// libelf would map the file, and then anyone who truncates it kills the reader with SIGBUS. That
// will do in the symbol worker, but not in pmpd. Once open, an image may be shared by threads.
#pragma once
#include "daemon/elf/cursor.h"
#include <elf.h>

enum {
	IMAGE_MOST_BYTES = 256 << 20 // That are loaded or hashed at once.
};

// The segments are at most as many as the kernel would load.
struct image {
	int fd; // Borrowed.
	size_t size;
	Elf64_Ehdr header;
	struct {
		Elf64_Phdr *items;
		size_t count;
	} segments;
};

// Reads the headers. False if it is not a 64-bit ELF file for this machine.
bool image_open(struct image *image, int fd);
void image_close(struct image *image); // Also after image_open() has failed.

// The first segment of a type, and the loaded segment that holds an address. Or NULL.
const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);
const Elf64_Phdr *image_segment_at(const struct image *image, uint64_t address);
// Where in the file an address is. Returns how many bytes of its segment follow there, or 0.
size_t image_locate(const struct image *image, uint64_t address, uint64_t *offset);
// Reads by ELF virtual address.
bool image_read(const struct image *image, uint64_t address, void *buffer, size_t size);
// A copy of a part of the file, or NULL if it is not all there or is too large.
uint8_t *image_load(const struct image *image, uint64_t offset, uint64_t size);
// Finds the first section of that name that has contents.
bool image_section(const struct image *image, const char *name, Elf64_Shdr *out);

// The build-id in hex, or NULL.
char *image_build_id(const struct image *image);
// The same, or failing that "hash:" and a hash of the file.
char *image_identify(const struct image *image);
// The same for a whole file. NULL if it is not a program or library for this machine.
char *image_identify_file(int fd);
char *build_id_format(const uint8_t *bytes, size_t size);

struct note {
	const char *owner; // "" if it is malformed.
	uint32_t type;
	struct cursor contents;
};

// Takes the next note of a PT_NOTE segment. False after the last whole one.
bool note_next(struct cursor *notes, struct note *out);
char *note_build_id(struct cursor notes); // In hex, or NULL.
