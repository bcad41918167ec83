// For its own backtraces, Julia keeps the ELF object of everything that it compiles, and never
// frees one. The registry (src/debug-registry.h) begins with a std::map from the start of each
// section of code, highest first. The map may be rebalanced as it is read, which can hide an entry
// for a moment but cannot change one.
//
// Julia 1.10 keeps an llvm::ObjectFile. Later versions keep the object compressed until they first
// need it. An entry shows by its shape which it is, so the version is not asked.
#include "daemon/runtimes/julia/registry.h"
#include <elf.h>

enum {
	// In libstdc++. The header is a node whose parent is the root, and the root's parent.
	MAP_HEADER = 8,
	MAP_ROOT = 16,
	TALLEST_MAP = 64,
};

struct node {
	uint64_t colour, parent, higher, lower;
	uint64_t start, holder, size, slide;
	uint64_t section; // Its index; in 1.10, the address of its header.
};

struct object_file {
	uint64_t vtable, type, bytes, size;
};

struct lazy_object {
	uint64_t bytes, size, capacity, inflated_size;
};

bool julia_registry_is_valid(struct remote *remote, uint64_t registry)
{
	uint64_t header = registry + MAP_HEADER, root = remote_word(remote, registry + MAP_ROOT);
	uint64_t link = root ? root + offsetof(struct node, parent)
			     : header + offsetof(struct node, higher);
	return remote_word(remote, link) == header;
}

static bool describe(struct remote *remote, const struct node *node, struct jit_section *out)
{
	if (node->section < SHN_LORESERVE) {
		struct lazy_object lazy;
		remote_read(remote, node->holder, &lazy, sizeof lazy);
		*out = (struct jit_section){ node->start, node->size, node->section,
					     lazy.bytes,  lazy.size,  lazy.inflated_size };
		return !remote->failed && lazy.size <= lazy.capacity;
	}
	struct object_file file;
	remote_read(remote, node->holder, &file, sizeof file);
	uint64_t headers =
		file.bytes + remote_word(remote, file.bytes + offsetof(Elf64_Ehdr, e_shoff));
	*out = (struct jit_section){ node->start, node->size,
				     (node->section - headers) / sizeof(Elf64_Shdr), file.bytes,
				     file.size };
	return !remote->failed;
}

bool julia_registry_find(struct remote *remote, uint64_t registry, uint64_t address,
			 struct jit_section *out)
{
	uint64_t at = remote_word(remote, registry + MAP_ROOT);
	struct node node;
	for (int depth = 0; depth < TALLEST_MAP && at; depth++) {
		if (!remote_read(remote, at, &node, sizeof node))
			break;
		if (address >= node.start && address - node.start < node.size)
			return describe(remote, &node, out);
		at = address < node.start ? node.lower : node.higher;
	}
	return false;
}
