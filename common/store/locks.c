#include "common/store/locks.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/map.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

// In the lock file, each lock is one byte. They are two apart, because the kernel joins locks that
// touch.
#define PID_RANGE ((off_t)1 << 24)
#define WRITE_OFFSET 0
#define BITMAP_OFFSET 2
#define TARGETS_OFFSET PID_RANGE
#define FORMAT_1_RECORDERS_OFFSET (2 * PID_RANGE)
#define RECORDERS_OFFSET (3 * PID_RANGE)
#define END_OFFSET (4 * PID_RANGE)

// The kernel walks all of a file's locks to set one. So a recorder with many targets takes the lock
// on the file's contents, and claims the rest there, with a bit for each pid.
#define BITMAP_BYTES (((off_t)1 << 22) / CHAR_BIT) // For the kernel's PID_MAX_LIMIT.
enum {
	MOST_LOCKS = 64
};

// In the log, each recorder locks byte 0. One that is failing also locks from its errno times this,
// for a byte more than the number of samples.
#define FAILURE_RANGE ((off_t)1 << 48)
// A reader that wants the names of an idle process locks the byte that is its pid past this.
#define NAMES_OFFSET ((off_t)1 << 32)

#define WRITE_RETRY_US (2 * MILLISECOND_US)
#define WRITE_TIMEOUT_US (3 * SECOND_US)

struct locks {
	pthread_mutex_t mutex; // The sampling thread claims while the writing thread renews.
	char *database_path, *path;
	int fd, log_fd;
	struct map held; // Of offsets, by offset.
	bool is_recorder, has_bitmap;
	struct storing_failure failure;
};

static char *path_for(const char *database_path, const char *suffix)
{
	AUTO(free) char *real = realpath(database_path, NULL);
	return xasprintf("%s%s", real ? real : database_path, suffix);
}

static int open_for_reading(const char *database_path, const char *suffix)
{
	AUTO(free) char *path = path_for(database_path, suffix);
	return file_open(path, O_RDONLY, 0);
}

static off_t target_offset(pid_t pid)
{
	return TARGETS_OFFSET + 2 * (off_t)pid;
}

static pid_t target_at(off_t offset)
{
	return offset < FORMAT_1_RECORDERS_OFFSET ? (pid_t)((offset - TARGETS_OFFSET) / 2) : 0;
}

// Finds any one lock in [start, end).
static bool find(int fd, off_t start, off_t end, struct flock *out)
{
	*out = (struct flock){ .l_type = F_WRLCK, .l_start = start, .l_len = end - start };
	return fd >= 0 && start < end && fcntl(fd, F_GETLK, out) == 0 && out->l_type != F_UNLCK;
}

struct error *locks_check_older_recorder(const char *database_path)
{
	AUTO(close) int fd = open_for_reading(database_path, "-lock");
	struct flock lock = { .l_type = F_RDLCK,
			      .l_start = FORMAT_1_RECORDERS_OFFSET,
			      .l_len = PID_RANGE };
	if (fcntl(fd, F_GETLK, &lock) || lock.l_type == F_UNLCK)
		return NULL;
	return error_remedy(
		error_new("an older pmpd (process %d) is recording to %s, so it cannot be upgraded",
			  lock.l_pid, database_path),
		"Restart the service, end that one with `pmpd stop`, or give another path with "
		"--db.");
}

bool locks_any_recorder(const char *database_path)
{
	AUTO(close) int log = open_for_reading(database_path, "-wal");
	AUTO(error_free) struct error *older = locks_check_older_recorder(database_path);
	return older || find(log, 0, 1, &(struct flock){ 0 });
}

struct storing_failure locks_failure(const char *database_path)
{
	AUTO(close) int log = open_for_reading(database_path, "-wal");
	struct flock lock;
	if (!find(log, FAILURE_RANGE, INT64_MAX, &lock) || !lock.l_len)
		return (struct storing_failure){ 0 };
	return (struct storing_failure){ (int)(lock.l_start / FAILURE_RANGE), lock.l_len - 1 };
}

bool locks_want_names(const char *database_path, pid_t pid, int *fd)
{
	if (*fd < 0)
		*fd = open_for_reading(database_path, "-wal");
	struct flock lock = { .l_type = F_RDLCK,
			      .l_start = NAMES_OFFSET + pid,
			      .l_len = pid ? 1 : PID_RANGE };
	return fcntl(*fd, F_OFD_SETLK, &lock) == 0;
}

bool locks_are_names_wanted(const struct locks *locks, pid_t pid)
{
	off_t start = NAMES_OFFSET + pid;
	return find(locks->log_fd, start, start + (pid ? 1 : PID_RANGE), &(struct flock){ 0 });
}

// The kernel reports locks in no particular order, so each one found splits the range in two.
static void list_range(int fd, off_t start, off_t end, struct lock_holders *out)
{
	struct flock lock;
	while (find(fd, start, end, &lock) && lock.l_len == 1) {
		off_t at = lock.l_start;
		list_range(fd, start, at, out);
		if (lock.l_type == F_WRLCK)
			PUSH(out, (struct lock_holder){ lock.l_pid > 0 ? lock.l_pid : 0,
							target_at(at) });
		start = at + 1;
	}
}

// Returns all of it, with zeros for what the file lacks.
static unsigned char *read_bitmap(int fd)
{
	unsigned char *bitmap = xcalloc(BITMAP_BYTES, 1);
	if (pread(fd, bitmap, BITMAP_BYTES, 0) < 0)
		memset(bitmap, 0, BITMAP_BYTES);
	return bitmap;
}

static void list_bitmap(int fd, struct lock_holders *out)
{
	struct flock lock;
	if (!find(fd, BITMAP_OFFSET, BITMAP_OFFSET + 1, &lock))
		return;
	AUTO(free) unsigned char *bitmap = read_bitmap(fd);
	for (int at = 0; at < BITMAP_BYTES; at++)
		for (int bit = 0; bitmap[at] >> bit; bit++)
			if (bitmap[at] >> bit & 1)
				PUSH(out, { lock.l_pid > 0 ? lock.l_pid : 0, at * CHAR_BIT + bit });
}

struct error *locks_list(const char *database_path, struct lock_holders *out)
{
	AUTO(free) char *path = path_for(database_path, "-lock");
	AUTO(close) int fd = file_open(path, O_RDONLY, 0);
	if (fd < 0 && errno == EACCES)
		return error_remedy(file_error(EACCES, path), "Use sudo.");
	if (fd < 0)
		return errno == ENOENT ? NULL : file_error(errno, path);
	list_range(fd, TARGETS_OFFSET, END_OFFSET, out);
	list_bitmap(fd, out);
	return NULL;
}

static bool set(int fd, short type, off_t offset)
{
	return fcntl(fd, F_SETLK,
		     &(struct flock){ .l_type = type, .l_start = offset, .l_len = 1 }) == 0;
}

static bool set_bit(int fd, pid_t pid, bool value)
{
	unsigned char byte, bit = 1 << pid % CHAR_BIT;
	if (pid / CHAR_BIT >= BITMAP_BYTES || pread(fd, &byte, 1, pid / CHAR_BIT) != 1)
		return false;
	byte = value ? byte | bit : byte & ~bit;
	return pwrite(fd, &byte, 1, pid / CHAR_BIT) == 1;
}

static bool is_in_others_bitmap(int fd, pid_t pid)
{
	unsigned char byte;
	return find(fd, BITMAP_OFFSET, BITMAP_OFFSET + 1, &(struct flock){ 0 }) &&
	       pread(fd, &byte, 1, pid / CHAR_BIT) == 1 && byte >> pid % CHAR_BIT & 1;
}

// Clears what a recorder that was killed has left in it.
static bool take_bitmap(int fd)
{
	if (!set(fd, F_WRLCK, BITMAP_OFFSET))
		return false;
	struct stat file;
	bool is_ready = !fstat(fd, &file) && (file.st_size >= BITMAP_BYTES ||
					      !ftruncate(fd, file.st_size + BITMAP_BYTES));
	AUTO(free) unsigned char *bitmap = is_ready ? read_bitmap(fd) : NULL;
	for (off_t at = 0; is_ready && at < BITMAP_BYTES; at++)
		is_ready = !bitmap[at] || pwrite(fd, "", 1, at) == 1;
	if (!is_ready)
		set(fd, F_UNLCK, BITMAP_OFFSET);
	return is_ready;
}

// A filesystem that has no locks refuses nobody. On a full one, a claim stays a lock.
static bool take(struct locks *locks, off_t offset)
{
	if (!set(locks->fd, F_WRLCK, offset))
		return errno != EAGAIN && errno != EACCES;
	if (offset >= RECORDERS_OFFSET)
		return true;
	if (!locks->has_bitmap && locks->held.count >= MOST_LOCKS)
		locks->has_bitmap = take_bitmap(locks->fd);
	bool is_free = !is_in_others_bitmap(locks->fd, target_at(offset));
	if (!is_free || (locks->has_bitmap && set_bit(locks->fd, target_at(offset), true)))
		set(locks->fd, F_UNLCK, offset);
	return is_free;
}

// These belong to the descriptor, so they outlast a second connection that closes the log.
static void set_in_log(const struct locks *locks, short type, off_t start, off_t length)
{
	fcntl(locks->log_fd, F_OFD_SETLK,
	      &(struct flock){ .l_type = type, .l_start = start, .l_len = length });
}

void locks_announce_failure(struct locks *locks, struct storing_failure failure)
{
	// The new lock comes first, so that no reader finds none.
	if (failure.code)
		set_in_log(locks, F_RDLCK, failure.code * FAILURE_RANGE, failure.samples + 1);
	if (locks->failure.code && locks->failure.code != failure.code)
		set_in_log(locks, F_UNLCK, locks->failure.code * FAILURE_RANGE, FAILURE_RANGE);
	locks->failure = failure;
}

static mode_t for_writers_only(mode_t mode)
{
	return (mode & 0222) | (mode & 0222) << 1;
}

static bool is_at(int fd, const char *path)
{
	struct stat ours, named;
	return fstat(fd, &ours) == 0 && stat(path, &named) == 0 && ours.st_dev == named.st_dev &&
	       ours.st_ino == named.st_ino;
}

struct error *locks_renew(struct locks *locks)
{
	AUTO(free) char *log = path_for(locks->database_path, "-wal");
	if (locks->is_recorder && !is_at(locks->log_fd, log)) {
		close_auto(&locks->log_fd);
		locks->log_fd = file_open(log, O_RDONLY, 0);
		set_in_log(locks, F_RDLCK, 0, 1);
		locks_announce_failure(locks, locks->failure);
	}
	if (is_at(locks->fd, locks->path))
		return NULL;
	int fd = file_open(locks->path, O_RDWR | O_CREAT | O_EXCL, 0600);
	struct stat database;
	if (fd >= 0 && stat(locks->database_path, &database) == 0 &&
	    file_set_owner(fd, geteuid() == 0 ? database.st_uid : geteuid(), database.st_gid) == 0)
		file_set_mode(fd, for_writers_only(database.st_mode));
	if (fd < 0 && errno == EEXIST)
		fd = file_open(locks->path, O_RDWR, 0);
	if (fd < 0)
		return file_error(errno, locks->path);
	LOCK_SCOPE(&locks->mutex);
	close_auto(&locks->fd);
	locks->fd = fd;
	locks->has_bitmap = false;
	MAP_EACH(off_t, offset, &locks->held)
		take(locks, *offset);
	return NULL;
}

struct error *locks_open(const char *database_path, struct locks **out)
{
	AUTO(locks_close) struct locks *locks = NEW(struct locks);
	*locks = (struct locks){
		.mutex = PTHREAD_MUTEX_INITIALIZER,
		.database_path = xstrdup(database_path),
		.path = path_for(database_path, "-lock"),
		.fd = -1,
		.log_fd = -1,
	};
	// The first release let readers open it, and one may have it open still.
	struct stat old;
	if (lstat(locks->path, &old) == 0 && S_ISREG(old.st_mode) &&
	    old.st_mode & 0444 & ~for_writers_only(old.st_mode))
		file_remove(locks->path);
	struct error *err = locks_renew(locks);
	if (!err)
		*out = TAKE(locks);
	return err;
}

void locks_close(struct locks *locks)
{
	if (!locks)
		return;
	close_auto(&locks->fd);
	close_auto(&locks->log_fd);
	free(locks->database_path);
	free(locks->path);
	map_clear(&locks->held);
	free(locks);
}

static bool hold(struct locks *locks, off_t offset)
{
	LOCK_SCOPE(&locks->mutex);
	bool taken = take(locks, offset);
	if (taken)
		*MAP_GET(&locks->held, offset, off_t) = offset;
	return taken;
}

void locks_announce(struct locks *locks)
{
	// A pmpd in another PID namespace may have the same id.
	off_t offset = RECORDERS_OFFSET + 2 * (off_t)getpid();
	for (int tries = 0; tries < 64 && !hold(locks, offset); tries++)
		offset += 2;
	locks->is_recorder = true;
	error_free(locks_renew(locks));
}

bool locks_claim(struct locks *locks, pid_t pid)
{
	return hold(locks, target_offset(pid));
}

void locks_release(struct locks *locks, pid_t pid)
{
	LOCK_SCOPE(&locks->mutex);
	off_t offset = target_offset(pid), *held = MAP_FIND(&locks->held, offset);
	if (held)
		map_remove(&locks->held, held);
	if (locks->has_bitmap)
		set_bit(locks->fd, pid, false);
	set(locks->fd, F_UNLCK, offset);
}

struct error *locks_begin_write(struct locks *locks)
{
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + WRITE_TIMEOUT_US;
	while (!set(locks->fd, F_WRLCK, WRITE_OFFSET) && (errno == EAGAIN || errno == EACCES)) {
		if (clock_us(CLOCK_MONOTONIC) >= deadline_us)
			return error_coded(EBUSY, "database is locked by another pmpd");
		usleep(WRITE_RETRY_US);
	}
	return NULL;
}

void locks_end_write(struct locks *locks)
{
	set(locks->fd, F_UNLCK, WRITE_OFFSET);
}

// The count is the size of the lock file, less any bitmap. That takes no disk space, and anyone can
// see it.
struct error *locks_count_overwrite(struct locks *locks)
{
	LOCK_SCOPE(&locks->mutex);
	struct stat file;
	if (fstat(locks->fd, &file) || ftruncate(locks->fd, file.st_size + 1))
		return file_error(errno, locks->path);
	return NULL;
}

int64_t locks_overwrites(const char *database_path)
{
	AUTO(free) char *path = path_for(database_path, "-lock");
	struct stat file;
	return stat(path, &file) ? 0 : file.st_size % BITMAP_BYTES;
}
