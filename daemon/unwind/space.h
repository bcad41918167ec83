// The code in one process's address space.
#pragma once
#include "common/alloc.h"
#include "daemon/target/target.h"
#include "daemon/unwind/module.h"

struct mapping {
	uint64_t start, end;
	uint64_t bias; // An address here, less this, is the module's own.
	struct module *module;
	uint64_t offset, inode;
	char *path; // As /proc gave it.
	bool readable; // If not, nothing can be said about its frames.
	bool permanent; // It cannot be unloaded.
	int64_t checked_us;
};

struct space {
	struct target *target; // Borrowed.
	VEC(struct mapping) mappings; // Sorted.
	unsigned generation; // Changes with them.
	bool is_partial; // Time ran out before all the modules were opened.
	int64_t read_us, read_cost_us;
	size_t copied_bytes; // Of the modules that had to be copied out of its memory.
};

void space_clear(struct space *space); // Keeps the target.

// The first reading. It has more time than later ones, since a dump or a core gets no other.
void space_load(struct space *space);
// Reads the mappings, and returns whether they changed. It declines
// if they were read so recently that reading would take more than a small share of the time.
bool space_refresh(struct space *space);
// Whether a library is still the one mapped there: dlclose and dlopen can reuse an address.
// The answer is kept until `now_us` changes.
bool space_still_maps(struct space *space, uint64_t address, int64_t now_us);

const struct mapping *space_find(const struct space *space, uint64_t address); // Or NULL.
// Reads code from its file, or from the process if it has none.
bool space_read_code(const struct space *space, uint64_t address, void *buffer, size_t size);
