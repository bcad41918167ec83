#include "daemon/unwind/modules.h"
#include "common/alloc.h"
#include "common/text.h"
#include "daemon/target/turn.h"
#include "daemon/unwind/cursor.h"
#include "daemon/unwind/image.h"
#include <elf.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <uthash.h>

#define DELETED " (deleted)"
enum {
	LARGEST_COPY = 256 << 20
};

// An inode number is reused, and a file can be rewritten in place.
struct file_key {
	uint64_t device, inode, size, modified_ns;
};

struct open_file {
	struct file_key key;
	struct module *module;
	UT_hash_handle hh;
};

static struct open_file *open_files;

static struct module *recall(const struct file_key *key)
{
	struct open_file *file;
	// NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): read as bytes.
	HASH_FIND(hh, open_files, key, sizeof *key, file);
	return file ? module_ref(file->module) : NULL;
}

static struct module *remember(const struct file_key *key, struct module *module)
{
	if (module) {
		struct open_file *file = NEW(struct open_file);
		*file = (struct open_file){ *key, module_ref(module) };
		HASH_ADD(hh, open_files, key, sizeof *key, file);
	}
	return module;
}

void modules_sweep(void)
{
	struct open_file *file, *next;
	HASH_ITER(hh, open_files, file, next) {
		if (file->module->references > 1)
			continue;
		HASH_DEL(open_files, file); // NOLINT(clang-analyzer-unix.Malloc)
		module_unref(file->module);
		free(file);
	}
}

static struct module *load(int handle, const char *name, pid_t tid)
{
	MAY_BLOCK;
	return module_from_file(image_reopen(handle), name, tid);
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
	struct module *module = recall(&key);
	return module ? module : remember(&key, load(handle, name, target->tid));
}

// glibc's loader adds the load address to the pointers in the dynamic section.
static void unrelocate(uint8_t *bytes, size_t size, uint64_t base)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)bytes;
	struct cursor segments = cursor_from(cursor_over(bytes, size), header->e_phoff);
	Elf64_Phdr segment = { 0 };
	for (size_t i = 0; i < header->e_phnum && segment.p_type != PT_DYNAMIC; i++)
		if (cursor_take(&segments, sizeof segment))
			memcpy(&segment, segments.at - sizeof segment, sizeof segment);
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
				    const char *name, const struct maps *all)
{
	AUTO(free) uint8_t *bytes = NULL;
	size_t size = 0;
	uint64_t base = 0;
	FOR_EACH(part, &all->lines) {
		size_t length = part->end - part->start, end = part->offset + length;
		if (part->inode != mapping->inode || part->device != mapping->device ||
		    !part->readable || end <= size || end > LARGEST_COPY)
			continue;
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

// Every process has the same vdso, and ours is one that no target can have tampered with.
static struct module *from_own_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct file_key key = { 0 };
	struct module *module = recall(&key);
	if (module || !header)
		return module;
	size_t size = header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
	return remember(&key, module_from_memory(header, size, "[vdso]", 0));
}

struct module *modules_find(struct target *target, const struct map_line *mapping,
			    const struct maps *all)
{
	size_t length = strlen(mapping->path), suffix = strlen(DELETED);
	if (length > suffix && text_equal(mapping->path + length - suffix, DELETED))
		length -= suffix;
	AUTO(free) char *name = xstrndup(mapping->path, length);
	struct module *module = NULL;
	if (text_equal(name, "[vdso]"))
		module = from_own_vdso();
	else if (mapping->inode)
		module = from_file(target, mapping, name);
	if (!module && mapping->inode && !text_starts_with(name, "/memfd:"))
		module = from_mappings(target, mapping, name, all);
	return module ? module : module_named(length ? name : "[anon]");
}
