#include "daemon/symbols/debug_files.h"
#include "common/alloc.h"
#include "common/text.h"
#include <elfutils/libdwelf.h>
#include <lzma.h>

struct search {
	struct file_source *files;
	const char *build_id; // If NULL, the checksum decides.
	GElf_Word checksum;
	struct elf_file *best;
};

bool debug_files_has_dwarf(const struct elf_file *file)
{
	struct section section;
	return file && (section_find(file->elf, ".debug_info", &section) ||
			section_find(file->elf, ".zdebug_info", &section));
}

static bool matches(const struct search *search, const struct elf_file *file)
{
	if (search->build_id)
		return text_equal(search->build_id, file->build_id);
	size_t size = 0;
	const char *bytes = elf_rawfile(file->elf, &size);
	return bytes && lzma_crc32((const uint8_t *)bytes, size, 0) == search->checksum;
}

static int worth(const struct elf_file *file)
{
	struct section section;
	if (!file)
		return 0;
	return debug_files_has_dwarf(file) ? 3 : 1 + section_find(file->elf, ".symtab", &section);
}

PRINTF(3, 4)
static void try_path(struct search *search, enum file_place place, const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	AUTO(free) char *path = xvasprintf(format, arguments);
	va_end(arguments);
	for (unsigned nth = 0; !debug_files_has_dwarf(search->best); nth++) {
		int fd = file_source_open(search->files, place, nth, path);
		if (fd < 0)
			return;
		AUTO(elf_file_close) struct elf_file *file = elf_file_open(fd);
		if (worth(file) > worth(search->best) && matches(search, file)) {
			elf_file_close(search->best);
			search->best = TAKE(file);
		}
	}
}

static void try_build_id(struct search *search)
{
	const char *id = search->build_id;
	if (id && strlen(id) > 2)
		try_path(search, PLACE_DEBUG_DIRECTORY, ".build-id/%.2s/%s.debug", id, id + 2);
}

static void try_name(struct search *search, const char *module_path, const char *name)
{
	int directory_length = (int)(basename(module_path) - module_path);
	try_path(search, PLACE_ROOT, "%.*s%s", directory_length, module_path, name);
	try_path(search, PLACE_ROOT, "%.*s.debug/%s", directory_length, module_path, name);
	try_path(search, PLACE_DEBUG_DIRECTORY, "%.*s%s", directory_length, module_path, name);
	try_path(search, PLACE_DEBUG_DIRECTORY, "%s", basename(name));
}

struct elf_file *debug_files_find(struct file_source *files, const char *path, const char *build_id,
				  const struct elf_file *module)
{
	struct search search = { files, build_id };
	const char *link = module ? dwelf_elf_gnu_debuglink(module->elf, &search.checksum) : NULL;
	try_build_id(&search);
	if (link)
		try_name(&search, path, link);
	if (build_id) {
		AUTO(free) char *usual_name = xasprintf("%s.debug", basename(path));
		try_name(&search, path, usual_name);
		try_path(&search, PLACE_INDEX, "%s", build_id);
		try_path(&search, PLACE_DEBUGINFOD, "%s", build_id);
	}
	return search.best;
}

struct elf_file *debug_files_find_shared(struct file_source *files, const char *module_path,
					 const char *link, const char *build_id)
{
	struct search search = { files, build_id };
	try_build_id(&search);
	// Packages link to .dwz in the debug directory, by an absolute or a relative path.
	const char *packaged = strstr(link, ".dwz/");
	if (packaged) {
		try_path(&search, PLACE_DEBUG_DIRECTORY, "%s", packaged);
		try_path(&search, PLACE_DEBUG_DIRECTORY, SYSTEM_DEBUG_DIRECTORY "/%s", packaged);
	}
	if (*link == '/')
		try_path(&search, PLACE_ROOT, "%s", link);
	try_name(&search, module_path, *link == '/' ? basename(link) : link);
	try_path(&search, PLACE_INDEX, "%s", build_id);
	try_path(&search, PLACE_DEBUGINFOD, "%s", build_id);
	return search.best;
}
