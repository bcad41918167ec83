// A core keeps the first page of every ELF file that was mapped, and with it the build-id. Whatever
// is at the same path today may well be a later build, whose names would all be wrong.
#include "daemon/core/binaries.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/elf/image.h"
#include <fcntl.h>
#include <libgen.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
	HEAD_BYTES = 4096,
	NT_GO_BUILD_ID = 4,
};

// What the core has of the file.
struct original {
	uint8_t head[HEAD_BYTES];
	char *build_id; // Or NULL.
	bool head_has_hash; // Of the whole file, so that no other build has this first page.
};

static void read_segments(struct target *memory, struct original *original,
			  struct core_binary *binary)
{
	Elf64_Ehdr header;
	memcpy(&header, original->head, sizeof header);
	struct cursor table = cursor_from(cursor_over(original->head, HEAD_BYTES), header.e_phoff);
	VEC(Elf64_Phdr) segments = { 0 };
	for (Elf64_Phdr next;
	     segments.count < header.e_phnum && cursor_copy(&table, &next, sizeof next);)
		PUSH(&segments, next);
	uint64_t bias = binary->base;
	FOR_EACH(segment, &segments)
		if (segment->p_type == PT_LOAD) {
			bias -= segment->p_vaddr - segment->p_offset;
			break;
		}
	FOR_EACH(segment, &segments) {
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			PUSH(&binary->code, *segment);
		if (segment->p_type != PT_NOTE || original->build_id)
			continue;
		uint8_t notes[HEAD_BYTES];
		size_t size = target_read(memory, bias + segment->p_vaddr, notes,
					  MIN(segment->p_filesz, sizeof notes));
		original->build_id = note_build_id(cursor_over(notes, size));
		struct cursor rest = cursor_over(notes, size);
		for (struct note note;
		     segment->p_offset + size <= HEAD_BYTES && note_next(&rest, &note);)
			original->head_has_hash |=
				note.type == NT_GO_BUILD_ID && text_equal(note.owner, "Go");
	}
	free(segments.items);
}

// Without a build-id, the first page has to be the same, but for what stripping changes.
static bool is_same_build(const struct original *original, int fd)
{
	struct image image;
	AUTO(free) char *build_id = image_open(&image, fd) ? image_build_id(&image) : NULL;
	image_close(&image);
	if (original->build_id)
		return text_equal(build_id, original->build_id);
	uint8_t head[HEAD_BYTES] = { 0 };
	size_t skipped = sizeof(Elf64_Ehdr);
	return pread(fd, head, sizeof head, 0) > 0 &&
	       !memcmp(head, original->head, offsetof(Elf64_Ehdr, e_shoff)) &&
	       !memcmp(head + skipped, original->head + skipped, sizeof head - skipped);
}

// The core chose the path, so it is opened only once it is known to be a regular file.
static int open_regular(const char *path, int64_t *modified_us)
{
	struct stat file;
	AUTO(close) int handle = open(path, O_PATH | O_CLOEXEC);
	if (handle < 0 || fstat(handle, &file) || !S_ISREG(file.st_mode) ||
	    file.st_size < (off_t)sizeof(Elf64_Ehdr))
		return -1;
	*modified_us = file.st_mtim.tv_sec * SECOND_US + file.st_mtim.tv_nsec / 1000;
	return target_reopen(handle);
}

static void choose_file(const struct binary_search *search, const char *given,
			const struct original *original, struct core_binary *binary)
{
	AUTO(free) char *path = maps_file_name(binary->path), *copy = xstrdup(search->core_path);
	const char *name = strrchr(path, '/') ?: "/", *root = search->sysroot;
	AUTO(free) char *in_root = root ? xasprintf("%s/%s", root, path) : NULL;
	AUTO(free) char *at_root = root ? xasprintf("%s%s", root, name) : NULL;
	AUTO(free) char *beside = xasprintf("%s%s", dirname(copy), name);
	AUTO(free) char *real = given ? realpath(given, NULL) : NULL;
	const char *other = NULL, *doubted = NULL;
	bool is_identified = original->build_id || original->head_has_hash;
	const char *const places[] = { given, in_root, at_root, path, beside };
	for (size_t i = 0; i < (given ? 1 : ARRAY_SIZE(places)); i++) {
		int64_t modified_us = 0;
		AUTO(close) int fd = places[i] ? open_regular(places[i], &modified_us) : -1;
		if (fd < 0)
			continue;
		if (!is_same_build(original, fd)) {
			other = other ?: places[i];
			continue;
		}
		// A small change leaves the first page as it was, and the core has no more of the
		// code. So what was made after the core, or has taken the place of a deleted file,
		// is not believed.
		bool is_elsewhere = places[i] == at_root || (given && !text_equal(real, path));
		if (!text_equal(path, binary->path) && !is_elsewhere && !is_identified) {
			other = other ?: places[i];
		} else if (modified_us > search->core_written_us && !is_identified) {
			doubted = doubted ?: places[i];
		} else {
			binary->fd = TAKE_FD(fd);
			return;
		}
	}
	AUTO(free)
	char *wanted = original->build_id ? xasprintf("build-id %s", original->build_id)
					  : xstrdup("it has no build-id");
	if (doubted)
		binary->problem = xasprintf(
			"%s may not be the build that was running (%s, and is newer than the core; "
			"if you are sure of it, date it back with `touch -r CORE FILE`)",
			doubted, wanted);
	else if (other)
		binary->problem =
			xasprintf("%s is not the build that was running (%s)", other, wanted);
	else
		binary->problem =
			xasprintf("%s is missing or unreadable (%s)", given ?: path, wanted);
}

void binaries_find(const struct binary_search *search, const char *given,
		   struct core_binary *binary)
{
	struct original original = { 0 };
	if (!binary->base ||
	    target_read(search->memory, binary->base, original.head, HEAD_BYTES) < HEAD_BYTES) {
		binary->problem =
			xasprintf("the core lacks the page that says which build of %s was running",
				  binary->path);
		return;
	}
	if (memcmp(original.head, ELFMAG, SELFMAG) != 0)
		return;
	read_segments(search->memory, &original, binary);
	choose_file(search, given, &original, binary);
	free(original.build_id);
}
