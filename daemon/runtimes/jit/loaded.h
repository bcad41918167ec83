// The objects of a JIT that samples have landed in. Each is copied out of the process and becomes a
// module, which the symbol worker names like any other.
#pragma once
#include "daemon/runtimes/host.h"
#include "daemon/unwind/frame.h"

enum {
	JIT_LARGEST_OBJECT = 64 << 20 // Before or after it is inflated.
};

// A section of code, and the object in the process that describes it.
struct jit_section {
	uint64_t start, size;
	uint64_t index; // Among the object's sections.
	uint64_t object, object_size;
	uint64_t inflated_size; // 0 unless the object is compressed.
};

// All zero is empty.
struct jit_loaded {
	VEC(struct jit_loaded_section) sections;
	size_t bytes;
	int64_t trimmed_us;
};

// Loads the section, unless it is there, in place of any that had its addresses. False if its
// object cannot be read or does not have it.
bool jit_loaded_add(struct jit_loaded *loaded, const struct host *host,
		    const struct jit_section *section);
// As a provider's `expand`. False if no loaded section has the frame's code.
bool jit_loaded_expand(struct jit_loaded *loaded, const struct host *host,
		       const struct frame *frame, struct frames *out);
void jit_loaded_clear(struct jit_loaded *loaded);
