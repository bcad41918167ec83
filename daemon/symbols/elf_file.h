// An ELF file that is mapped into memory. If it is truncated meanwhile, reading it raises SIGBUS.
#pragma once
#include "daemon/elf/image.h"
#include "daemon/elf/section.h"
#include <sys/stat.h>

struct elf_file {
	Elf *elf;
	int fd;
	struct stat opened;
	char *build_id; // Hex, or NULL.
};

// Takes `fd`, which may be -1. Returns NULL if it is not a 64-bit ELF file.
struct elf_file *elf_file_open(int fd);
void elf_file_close(struct elf_file *file); // Accepts NULL.
DEFINE_AUTO(struct elf_file *, elf_file_close)
// Saves a descriptor. Afterwards the file always counts as changed.
void elf_file_drop_descriptor(struct elf_file *file);
// Whether it was written to since it was opened. Accepts NULL.
bool elf_file_changed(const struct elf_file *file);
