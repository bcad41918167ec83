#include "daemon/symbols/elf_file.h"
#include "common/alloc.h"
#include <elfutils/libdwelf.h>

struct elf_file *elf_file_open(int fd)
{
	AUTO(elf_file_close) struct elf_file *file = NEW(struct elf_file);
	file->fd = fd;
	if (fd < 0 || fstat(fd, &file->opened) < 0)
		return NULL;
	elf_version(EV_CURRENT);
	file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (gelf_getclass(file->elf) != ELFCLASS64)
		return NULL;
	const void *id = NULL;
	ssize_t id_size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (id_size > 0)
		file->build_id = build_id_format(id, (size_t)id_size);
	return TAKE(file);
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	elf_end(file->elf);
	close_auto(&file->fd);
	free(file->build_id);
	free(file);
}

void elf_file_drop_descriptor(struct elf_file *file)
{
	elf_cntl(file->elf, ELF_C_FDREAD);
	close_auto(&file->fd);
}

bool elf_file_changed(const struct elf_file *file)
{
	struct stat now;
	return file && (fstat(file->fd, &now) < 0 || now.st_size != file->opened.st_size ||
			now.st_mtim.tv_sec != file->opened.st_mtim.tv_sec ||
			now.st_mtim.tv_nsec != file->opened.st_mtim.tv_nsec);
}
