// A target chooses where its debug files are sought, and that may be a file system that has hung,
// on which even stat() and close() never return. So each search has a thread, which is left behind
// if it takes too long.
#include "daemon/symbols/broker.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/text.h"
#include "daemon/elf/image.h"
#include "daemon/symbols/downloads.h"
#include "daemon/target/procfs.h"
#include "daemon/target/target.h"
#include <fcntl.h>
#include <fts.h>
#include <sys/stat.h>

#define INDEX_LIMIT_US (5 * SECOND_US)
#define SEARCH_LIMIT_US (2 * SECOND_US)

enum {
	MOST_STALLED = 32
};

struct candidate {
	char *path;
	bool in_target; // The path is in its root.
	bool is_vouched_for; // We chose it, so it may be anyone's.
};

struct search {
	pid_t pid;
	uid_t owner;
	VEC(struct candidate) candidates;
	unsigned skip;
	int found;
	pthread_t thread;
};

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
	VEC(struct search *) stalled;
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
	FOR_EACH(search, &broker->stalled)
		pthread_detach((*search)->thread);
	free(broker->stalled.items);
	free(broker->index.items);
	downloads_free(broker->downloads);
	free(broker);
}

static bool may_read(const struct search *search, const struct stat *file)
{
	bool is_trusted = file->st_uid == 0 || file->st_uid == geteuid();
	return file->st_uid == search->owner || (is_trusted && (file->st_mode & S_IROTH));
}

static void *run_search(void *argument)
{
	struct search *search = argument;
	struct stat file, previous = { 0 };
	FOR_EACH(candidate, &search->candidates) {
		// O_PATH neither blocks on a FIFO nor disturbs a device.
		AUTO(close)
		int handle = candidate->in_target ? proc_locate(search->pid, candidate->path, 0)
						  : open(candidate->path, O_PATH | O_CLOEXEC);
		// Files in /proc and /sys, where reading can have effects, claim a size of 0 or
		// hold text.
		if (handle < 0 || fstat(handle, &file) < 0 || !S_ISREG(file.st_mode) ||
		    file.st_size < (off_t)sizeof(Elf64_Ehdr))
			continue;
		if (!candidate->is_vouched_for && !may_read(search, &file))
			continue;
		// Most targets share our root.
		if (file.st_dev == previous.st_dev && file.st_ino == previous.st_ino)
			continue;
		previous = file;
		AUTO(close) int fd = target_reopen(handle);
		char magic[SELFMAG];
		if (pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG) &&
		    search->skip-- == 0) {
			search->found = TAKE_FD(fd);
			break;
		}
	}
	return NULL;
}

static void search_free(struct search *search)
{
	FOR_EACH(candidate, &search->candidates)
		free(candidate->path);
	free(search->candidates.items);
	close_auto(&search->found);
	free(search);
}
DEFINE_AUTO(struct search *, search_free)

// Whether to keep away from the paths that this process chooses, since they would hang again.
static bool is_stalled(struct broker *broker, pid_t pid)
{
	size_t kept = 0;
	bool found = false;
	FOR_EACH(search, &broker->stalled) {
		if (!pthread_tryjoin_np((*search)->thread, NULL)) {
			search_free(*search);
			continue;
		}
		found |= (*search)->pid == pid;
		broker->stalled.items[kept++] = *search;
	}
	broker->stalled.count = kept;
	return found || kept >= MOST_STALLED / 2; // The other half is for our own paths.
}

static void read_index(struct broker *broker)
{
	broker->has_index = true;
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

int broker_open(struct broker *broker, const struct module *module, enum file_place place,
		unsigned nth, const char *path)
{
	AUTO(search_free) struct search *search = NEW(struct search);
	*search = (struct search){ module->pid, module->owner, .skip = nth, .found = FILE_NONE };
	bool may_follow = !is_stalled(broker, module->pid), stays_inside = !strstr(path, "../");
	switch (place) {
	case PLACE_DEBUG_DIRECTORY:
		if (!may_follow && !stays_inside)
			break;
		for (const char *const *dir = broker->debug_dirs; dir && *dir; dir++)
			PUSH(&search->candidates,
			     { xasprintf("%s/%s", *dir, path), .is_vouched_for = stays_inside });
		PUSH(&search->candidates, { xasprintf(SYSTEM_DEBUG_DIRECTORY "/%s", path),
					    .is_vouched_for = stays_inside });
		if (may_follow && module->pid)
			PUSH(&search->candidates,
			     { xasprintf("." SYSTEM_DEBUG_DIRECTORY "/%s", path),
			       .in_target = true });
		break;
	case PLACE_ROOT:
		if (may_follow && module->pid)
			PUSH(&search->candidates, { xasprintf("./%s", path), .in_target = true });
		if (may_follow)
			PUSH(&search->candidates, { xasprintf("/%s", path) });
		break;
	case PLACE_INDEX:
		if (broker->debug_dirs && !broker->has_index)
			read_index(broker);
		FOR_EACH(file, &broker->index)
			if (text_equal(file->build_id, path))
				PUSH(&search->candidates,
				     { xstrdup(file->path), .is_vouched_for = true });
		break;
	case PLACE_DEBUGINFOD: {
		const char *cached = NULL;
		if (broker->downloads && !downloads_get(broker->downloads, path, &cached))
			return FILE_PENDING;
		if (cached)
			PUSH(&search->candidates, { xstrdup(cached), .is_vouched_for = true });
	}
	}
	if (!search->candidates.count || broker->stalled.count == MOST_STALLED)
		return FILE_NONE;

	AUTO(error_free)
	struct error *err = background_start("pmpd-open", run_search, search, &search->thread);
	if (err)
		return FILE_NONE;
	struct timespec deadline = clock_timespec(clock_us(CLOCK_MONOTONIC) + SEARCH_LIMIT_US);
	if (!pthread_clockjoin_np(search->thread, NULL, CLOCK_MONOTONIC, &deadline))
		return TAKE_FD(search->found);
	log_notice("%s may lack names: the file system with its debug files does not answer",
		   module->path);
	PUSH(&broker->stalled, TAKE(search));
	return FILE_NONE;
}

static void *close_file(void *fd)
{
	close((int)(intptr_t)fd);
	return NULL;
}

void broker_close(int fd)
{
	if (fd >= 0)
		background_run("close", close_file, (void *)(intptr_t)fd);
}
