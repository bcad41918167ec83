#include "daemon/runtimes/jit/side_file.h"
#include "common/clock.h"
#include "common/hash.h"
#include "daemon/target/target.h"
#include <sys/param.h>
#include <sys/stat.h>

#define REOPEN_US SECOND_US
#define CLOCK_SLACK_US (2 * SECOND_US)
enum {
	LARGEST_FILE_MB = 1024,
	TAIL_BYTES = 256,
};

struct side_file side_file_make(const char *path)
{
	return (struct side_file){ .path = xstrdup(path), .fd = -1 };
}

void side_file_clear(struct side_file *file)
{
	free(TAKE(file->path));
	close_auto(&file->fd);
}

size_t side_file_read(const struct side_file *file, uint64_t offset, void *buffer, size_t size)
{
	ssize_t got = pread(file->fd, buffer, size, (off_t)offset);
	return got < 0 ? 0 : got;
}

static uint64_t hash_tail(const struct side_file *file)
{
	uint8_t tail[TAIL_BYTES];
	size_t size = MIN(file->consumed, sizeof tail);
	return hash_bytes(0, tail, side_file_read(file, file->consumed - size, tail, size));
}

void side_file_mark(struct side_file *file)
{
	file->tail_hash = hash_tail(file);
}

// Why the file will not do, or NULL.
static const char *objection(const struct stat *status, const struct identity *process)
{
	if (!S_ISREG(status->st_mode))
		return "it is not a regular file";
	if (status->st_uid && status->st_uid != process->uid)
		return "it belongs to another user";
	if (status->st_size >> 20 >= LARGEST_FILE_MB)
		return "it is larger than 1 GB";
	bool is_old = status->st_mtime < (identity_start_us(process) - CLOCK_SLACK_US) / SECOND_US;
	return is_old ? "it is older than the process" : NULL;
}

// The path is only looked at until it is known to be safe to open.
static int open_checked(const struct side_file *file, struct host *host, struct stat *status)
{
	AUTO(close) int handle = host->target->ops->locate(host->target, file->path);
	if (handle < 0 || fstat(handle, status))
		return -1;
	const char *why = objection(status, host->target->identity);
	if (why) {
		host_notice(host, "%s was not read: %s.", file->path, why);
		return -1;
	}
	return target_reopen(handle);
}

static bool read_status(int fd, struct stat *status)
{
	return !fstat(fd, status);
}

// True if another file has taken the place of the one that is open. One that has been deleted is
// kept, since the process may still be writing to it.
static bool reopen(struct side_file *file, struct host *host)
{
	struct stat old, new;
	file->opened_us = host->now_us;
	AUTO(close) int fd = open_checked(file, host, &new);
	if (fd < 0 ||
	    (read_status(file->fd, &old) && old.st_dev == new.st_dev &&old.st_ino == new.st_ino))
		return false;
	close_auto(&file->fd);
	file->fd = TAKE_FD(fd);
	return true;
}

enum side_file_news side_file_look(struct side_file *file, struct host *host)
{
	if (file->looked_us == host->now_us)
		return SIDE_FILE_SAME;
	file->looked_us = host->now_us;
	bool replaced = (!file->opened_us || host->now_us - file->opened_us >= REOPEN_US) &&
			reopen(file, host);
	struct stat status;
	if (file->fd < 0 || !read_status(file->fd, &status))
		return SIDE_FILE_SAME;
	// Names that stopped following the code would be wrong ones.
	if (status.st_size >> 20 >= LARGEST_FILE_MB) {
		close_auto(&file->fd);
		status.st_size = 0;
	}
	file->size = status.st_size;
	if (replaced || (file->consumed && hash_tail(file) != file->tail_hash)) {
		file->consumed = 0;
		return SIDE_FILE_REPLACED;
	}
	return file->size > file->consumed ? SIDE_FILE_GREW : SIDE_FILE_SAME;
}
