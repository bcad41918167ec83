#include "daemon/unwind/modules.h"
#include "common/alloc.h"
#include "common/background.h"
#include "common/map.h"
#include "common/text.h"
#include "daemon/elf/cursor.h"
#include <elf.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	LARGEST_COPY = 256 << 20,
	MOST_COPIED_BYTES = 512 << 20, // From one process.
};

// An inode number is reused, and a file can be rewritten in place.
struct file_key {
	uint64_t device, inode, size, modified_ns;
};

static struct map open_files; // Of `struct module *`, each a reference.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// The module that is known by this key, or failing that `fresh`, which is taken and may be NULL.
static struct module *share(struct file_key key, struct module *fresh)
{
	AUTO(module_unref) struct module *spare = fresh; // Closed once the lock is free.
	LOCK_SCOPE(&lock);
	struct module **known = MAP_FIND(&open_files, key);
	if (!known && fresh) {
		known = MAP_ADD(&open_files, key, struct module *);
		*known = TAKE(spare);
	}
	return known ? module_ref(*known) : NULL;
}

static void *release_all(void *list)
{
	for (struct module **module = list; *module; module++)
		module_unref(*module);
	free(list);
	return NULL;
}

void modules_sweep(void)
{
	VEC(struct module *) unused = { 0 };
	pthread_mutex_lock(&lock);
	MAP_EACH(struct module *, module, &open_files)
		if ((*module)->references == 1) {
			PUSH(&unused, *module);
			map_remove(&open_files, module);
		}
	pthread_mutex_unlock(&lock);
	if (!unused.count)
		return;
	// Even close() waits for a file system that has hung.
	PUSH(&unused, NULL);
	background_run("close", release_all, unused.items);
}

static struct module *from_file(struct target *target, const struct map_line *mapping,
				const char *name)
{
	struct stat file;
	AUTO(close) int handle = target->ops->locate_mapped(target, mapping);
	if (handle < 0 || fstat(handle, &file))
		return NULL;
	struct file_key key = { file.st_dev, file.st_ino, file.st_size,
				file.st_mtim.tv_sec * UINT64_C(1000000000) + file.st_mtim.tv_nsec };
	return share(key, NULL)
		       ?: share(key, module_from_file(target_reopen(handle), name, target->tid));
}

// glibc's loader adds the load address to the pointers in the dynamic section.
static void unrelocate(uint8_t *bytes, size_t size, uint64_t base)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
	struct cursor segments = cursor_from(cursor_over(bytes, size), header->e_phoff);
	Elf64_Phdr segment = { 0 };
	for (size_t i = 0; i < header->e_phnum && segment.p_type != PT_DYNAMIC; i++)
		cursor_copy(&segments, &segment, sizeof segment);
	if (header->e_type != ET_DYN || segment.p_type != PT_DYNAMIC ||
	    segment.p_offset % sizeof(uint64_t) || segment.p_offset > size)
		return;
	Elf64_Dyn *entries = (Elf64_Dyn *)(bytes + segment.p_offset);
	for (size_t i = 0; i < MIN(segment.p_filesz, size - segment.p_offset) / sizeof *entries;
	     i++)
		if (entries[i].d_un.d_ptr - base < size)
			entries[i].d_un.d_ptr -= base;
}

// Puts a file that cannot be opened together again from its mappings. Only exported names are left.
static struct module *from_mappings(struct target *target, const struct map_line *mapping,
				    const char *name, const struct maps *all, size_t *copied_bytes)
{
	AUTO(free) uint8_t *bytes = NULL;
	size_t size = 0;
	uint64_t base = 0;
	FOR_EACH(part, &all->lines) {
		size_t length = part->end - part->start, end = part->offset + length;
		if (part->inode != mapping->inode || part->device != mapping->device ||
		    !part->readable || end <= size || end > LARGEST_COPY)
			continue;
		char magic[SELFMAG];
		if (!size &&
		    (part->offset || !target_read_all(target, part->start, magic, SELFMAG) ||
		     memcmp(magic, ELFMAG, SELFMAG) != 0))
			continue;
		*copied_bytes += end - size;
		if (*copied_bytes > MOST_COPIED_BYTES)
			return NULL;
		base = size ? base : part->start;
		bytes = xreallocarray(bytes, end, 1);
		memset(bytes + size, 0, end - size);
		size_t from = MAX(size, part->offset);
		target_read(target, part->start + from - part->offset, bytes + from, end - from);
		size = end;
	}
	if (size < sizeof(Elf64_Ehdr))
		return NULL;
	unrelocate(bytes, size, base);
	Elf64_Ehdr *header = (Elf64_Ehdr *)bytes;
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	return module_from_memory(bytes, size, name, target->identity->uid);
}

// Every live process has the same vdso, and ours is one that no target can have tampered with.
static struct module *from_own_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct file_key key = { 0 };
	struct module *module = share(key, NULL);
	if (module || !header)
		return module;
	size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	return share(key, module_from_memory(header, size, "[vdso]", 0));
}

struct module *modules_find(struct target *target, const struct map_line *mapping,
			    const struct maps *all, size_t *copied_bytes)
{
	AUTO(free) char *name = maps_file_name(mapping->path);
	struct module *module = NULL;
	if (mapping->inode)
		module = from_file(target, mapping, name);
	else if (text_equal(name, "[vdso]"))
		module = from_own_vdso();
	if (!module && mapping->inode && mapping->readable && !text_starts_with(name, "/memfd:"))
		module = from_mappings(target, mapping, name, all, copied_bytes);
	return module ? module : module_named(*name ? name : "[anon]");
}
