// A file of code, shared by every process that maps it. Any thread may hold a reference and read
// the fields, which never change.
#pragma once
#include "common/macros.h"
#include <stdatomic.h>
#include <sys/types.h>

struct module {
	atomic_int references;
	uint64_t hash; // Of build_id and owner.
	char *build_id; // Hex; "hash:" and hex without one; the path if it is not a file.
	uid_t owner;
	char *path; // As the first process to map it saw it, or a name such as "[vdso]".
	bool is_elf; // If not, its addresses are only keys.
	int fd; // Open for reading, or -1. The offset is shared: use pread.
	pid_t pid; // A process that mapped it, in whose root its debug files may be.
	struct code *code; // NULL if it is not ELF, or was recalled.
	_Atomic(struct derived *) derived;
};

// A kind of thing that is costly to work out from a module, and the same in every process.
struct derivation {
	void *(*make)(struct module *module); // May give NULL, which is remembered too.
	void (*release)(void *made);
};

// Takes `fd`. Returns NULL if it is not a 64-bit ELF file for this machine.
struct module *module_from_file(int fd, const char *path, pid_t pid);
// The same for an ELF image that exists only in memory. The caller keeps `bytes`.
struct module *module_from_memory(const void *bytes, size_t size, const char *name, uid_t owner);
// A module that was recorded earlier, for naming only. Takes `fd`, which may be -1 or another file.
struct module *module_recalled(const char *build_id, uid_t owner, const char *path, int fd);
// A module for code that has no ELF file, such as "[anon]" or "[python]".
struct module *module_named(const char *name);

// Made on first use. It lasts as long as the module, and any thread may be reading it.
const void *module_derive(struct module *module, const struct derivation *kind);

struct module *module_ref(struct module *module);
void module_unref(struct module *module); // Accepts NULL.
DEFINE_AUTO(struct module *, module_unref)
