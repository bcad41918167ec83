#include "daemon/symbols/broker.h"
#include "common/clock.h"
#include "common/text.h"
#include "daemon/elf/image.h"
#include "daemon/symbols/downloads.h"
#include "daemon/target/procfs.h"
#include "daemon/target/target.h"
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#define INDEX_LIMIT_US (5 * SECOND_US)

struct indexed_file {
	char *build_id, *path;
};

struct broker {
	const char *const *debug_dirs;
	// The ELF files anywhere under them, so that a user can point at a build tree or at
	// unpacked packages, whatever their layout.
	VEC(struct indexed_file) index;
	bool has_index;
	struct downloads *downloads; // NULL unless they were asked for.
};

struct broker *broker_new(const char *const *debug_dirs, bool use_debuginfod)
{
	struct broker *broker = NEW(struct broker);
	broker->debug_dirs = debug_dirs;
	broker->downloads = use_debuginfod ? downloads_new() : NULL;
	return broker;
}

void broker_forget(struct broker *broker)
{
	FOR_EACH(file, &broker->index) {
		free(file->build_id);
		free(file->path);
	}
	broker->index.count = 0;
	broker->has_index = false;
}

void broker_free(struct broker *broker)
{
	if (!broker)
		return;
	broker_forget(broker);
	free(broker->index.items);
	downloads_free(broker->downloads);
	free(broker);
}

// The candidates for one request. They are first opened with O_PATH, which neither blocks on a
// FIFO nor disturbs a device.
struct search {
	const struct module *module;
	unsigned skip;
	int found;
	struct stat previous;
};

static bool may_read(const struct module *module, const struct stat *file)
{
	bool is_trusted = file->st_uid == 0 || file->st_uid == geteuid();
	return file->st_uid == module->owner || (is_trusted && (file->st_mode & S_IROTH));
}

static int reopen_elf(int handle)
{
	AUTO(close) int fd = target_reopen(handle);
	char magic[SELFMAG];
	if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return -1;
	return TAKE_FD(fd);
}

// Takes `candidate`, which may be -1.
static void consider(struct search *search, int candidate, bool is_vouched_for)
{
	AUTO(close) int handle = candidate;
	struct stat file;
	if (search->found >= 0 || handle < 0 || fstat(handle, &file) < 0)
		return;
	// Files in /proc and /sys, where reading can have effects, claim a size of 0 or hold text.
	if (!S_ISREG(file.st_mode) || file.st_size < (off_t)sizeof(Elf64_Ehdr))
		return;
	if (!is_vouched_for && !may_read(search->module, &file))
		return;
	// Most targets share our root.
	if (file.st_dev == search->previous.st_dev && file.st_ino == search->previous.st_ino)
		return;
	search->previous = file;
	AUTO(close) int fd = reopen_elf(handle);
	if (fd >= 0 && search->skip-- == 0)
		search->found = TAKE_FD(fd);
}

static int find_here(const char *directory, const char *path)
{
	AUTO(free) char *whole = xasprintf("%s/%s", directory, path);
	return open(whole, O_PATH | O_CLOEXEC);
}

static int find_in_target(pid_t pid, const char *directory, const char *path)
{
	AUTO(free) char *whole = xasprintf(".%s/%s", directory, path);
	return pid ? proc_locate(pid, whole, 0) : -1;
}

static void search_debug_directories(struct search *search, const char *const *directories,
				     const char *path)
{
	bool stays_inside = !strstr(path, "../");
	for (; directories && *directories; directories++)
		consider(search, find_here(*directories, path), stays_inside);
	consider(search, find_here(SYSTEM_DEBUG_DIRECTORY, path), stays_inside);
	consider(search, find_in_target(search->module->pid, SYSTEM_DEBUG_DIRECTORY, path), false);
}

static void read_index(struct broker *broker)
{
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + INDEX_LIMIT_US;
	FTS *tree = fts_open((char *const *)broker->debug_dirs,
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, NULL);
	if (!tree)
		return;
	for (FTSENT *entry; clock_us(CLOCK_MONOTONIC) < deadline_us && (entry = fts_read(tree));) {
		if (entry->fts_info != FTS_F)
			continue;
		AUTO(close)
		int fd = open(entry->fts_path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
		char *build_id = image_identify_file(fd);
		if (build_id)
			PUSH(&broker->index, { build_id, xstrdup(entry->fts_path) });
	}
	fts_close(tree);
}

static void search_index(struct search *search, struct broker *broker, const char *build_id)
{
	if (broker->debug_dirs && !broker->has_index)
		read_index(broker);
	broker->has_index = true;
	FOR_EACH(file, &broker->index)
		if (text_equal(file->build_id, build_id))
			consider(search, open(file->path, O_PATH | O_CLOEXEC), true);
}

static void search_downloads(struct search *search, struct broker *broker, const char *build_id)
{
	const char *path = NULL;
	enum download_state state = broker->downloads
					    ? downloads_get(broker->downloads, build_id, &path)
					    : DOWNLOAD_FAILED;
	if (state == DOWNLOAD_DONE)
		consider(search, open(path, O_PATH | O_CLOEXEC), true);
	else if (state != DOWNLOAD_FAILED)
		search->found = FILE_PENDING;
}

int broker_open(struct broker *broker, const struct module *module, enum file_place place,
		unsigned nth, const char *path)
{
	struct search search = { .module = module, .skip = nth, .found = FILE_NONE };
	switch (place) {
	case PLACE_DEBUG_DIRECTORY:
		search_debug_directories(&search, broker->debug_dirs, path);
		break;
	case PLACE_ROOT:
		consider(&search, find_in_target(module->pid, "", path), false);
		consider(&search, find_here("", path), false);
		break;
	case PLACE_INDEX:
		search_index(&search, broker, path);
		break;
	case PLACE_DEBUGINFOD:
		search_downloads(&search, broker, path);
		break;
	}
	return search.found;
}
