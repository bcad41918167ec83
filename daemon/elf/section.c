#include "daemon/elf/section.h"

bool section_next(Elf *elf, struct section *section)
{
	size_t names = 0;
	if (elf_getshdrstrndx(elf, &names) < 0)
		return false;
	while ((section->handle = elf_nextscn(elf, section->handle)))
		if (gelf_getshdr(section->handle, &section->header) &&
		    (section->name = elf_strptr(elf, names, section->header.sh_name)))
			return true;
	return false;
}

bool section_find(Elf *elf, const char *name, struct section *out)
{
	for (*out = (struct section){ 0 }; section_next(elf, out);)
		if (out->header.sh_type != SHT_NOBITS && strcmp(out->name, name) == 0)
			return true;
	return false;
}

struct cursor section_bytes(const struct section *section)
{
	if ((section->header.sh_flags & SHF_COMPRESSED) && elf_compress(section->handle, 0, 0) < 0)
		return cursor_over(NULL, 0);
	Elf_Data *data = elf_getdata(section->handle, NULL);
	return data ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

struct cursor section_bytes_named(Elf *elf, const char *name)
{
	struct section section;
	return section_find(elf, name, &section) ? section_bytes(&section) : cursor_over(NULL, 0);
}
