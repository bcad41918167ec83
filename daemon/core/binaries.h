// Finds the file that a core's process had mapped.
#pragma once
#include "daemon/target/target.h"
#include <elf.h>

// A mapped file.
struct core_binary {
	const char *path;
	uint64_t base; // Where its first page was mapped, or 0.
	VEC(Elf64_Phdr) code; // Its executable segments.
	int fd; // Or -1.
	char *problem; // Why there is no `fd`. NULL too if the file is not ELF.
};

struct binary_search {
	struct target *memory; // The core's.
	const char *core_path;
	int64_t core_written_us;
	const char *sysroot; // Or NULL.
};

// Fills in the rest of `binary`, given its path and base. Only `given` is tried, unless it is NULL.
void binaries_find(const struct binary_search *search, const char *given,
		   struct core_binary *binary);
