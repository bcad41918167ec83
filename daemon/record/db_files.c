#include "daemon/record/db_files.h"
#include "common/alloc.h"
#include "common/file.h"
#include "common/store/syscalls.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

enum {
	MAIN,
	LOG,
	INDEX,
	FILE_COUNT,
};

struct db_files {
	char *paths[FILE_COUNT];
	int fds[FILE_COUNT];
	unsigned lost_pages;
};

// The start of the -shm file, from https://sqlite.org/walformat.html.
struct index_header {
	uint32_t skipped[4];
	uint32_t frames;
	uint32_t also_skipped[19];
	uint32_t copied_frames;
	uint32_t reader_frames[SHM_READERS];
};

struct db_files *db_files_open(sqlite3 *db, unsigned lost_pages)
{
	static const char *const suffixes[FILE_COUNT] = { "", "-wal", "-shm" };
	struct db_files *files = NEW(struct db_files);
	for (int i = 0; i < FILE_COUNT; i++) {
		files->paths[i] = xasprintf("%s%s", sqlite3_db_filename(db, "main"), suffixes[i]);
		files->fds[i] = open(files->paths[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	}
	files->lost_pages = lost_pages;
	return files;
}

static struct stat status_of(const struct db_files *files, int file)
{
	struct stat status = { 0 };
	if (files)
		fstat(files->fds[file], &status);
	return status;
}

static bool is_at(const struct db_files *files, int file, const char *path)
{
	struct stat ours = status_of(files, file), named;
	if (stat(path, &named))
		return errno != ENOENT && errno != ENOTDIR;
	return ours.st_dev == named.st_dev && ours.st_ino == named.st_ino;
}

void db_files_close(struct db_files *files, enum mishap mishap)
{
	for (int i = 0; files && i < FILE_COUNT; i++) {
		// sqlite makes an emptied index again from the log. An emptied main file is not
		// used again, because another pmpd may be about to write to it.
		bool spoils = i == MAIN ? mishap == MISHAP_EMPTIED
					: mishap && mishap != MISHAP_INDEX_EMPTIED;
		if (spoils && is_at(files, i, files->paths[i]))
			file_remove(files->paths[i]);
		close_auto(&files->fds[i]);
		free(files->paths[i]);
	}
	free(files);
}

// All zero if it is missing.
static struct index_header read_index(const struct db_files *files)
{
	struct index_header header;
	bool is_whole = pread(files->fds[INDEX], &header, sizeof header, 0) == sizeof header;
	return is_whole ? header : (struct index_header){ 0 };
}

// Each kind of file starts with a magic number. A write after it was emptied leaves zeros there.
static bool was_emptied(const struct db_files *files, int file)
{
	uint64_t start;
	ssize_t size = pread(files->fds[file], &start, sizeof start, 0);
	return size >= 0 && (size < (ssize_t)sizeof start || !start);
}

enum mishap db_files_check(const struct db_files *files, const char *path)
{
	if (was_emptied(files, MAIN))
		return MISHAP_EMPTIED;
	// Another program's checkpoint may empty the log, but then says so in the index first.
	if (read_index(files).frames && was_emptied(files, LOG) && read_index(files).frames)
		return MISHAP_LOG_EMPTIED;
	if (was_emptied(files, INDEX) || files->lost_pages != syscalls_lost_pages())
		return MISHAP_INDEX_EMPTIED;
	if (!is_at(files, MAIN, path))
		return MISHAP_MOVED;
	if (!is_at(files, LOG, files->paths[LOG]) || !is_at(files, INDEX, files->paths[INDEX]))
		return MISHAP_LOG_MOVED;
	return MISHAP_NONE;
}

bool db_files_are_deleted(const struct db_files *files)
{
	return !status_of(files, MAIN).st_nlink;
}

bool db_files_have_reader(const struct db_files *files, bool lagging)
{
	struct index_header header = read_index(files);
	for (int i = 0; i < SHM_READERS; i++) {
		struct flock lock = { .l_type = F_WRLCK,
				      .l_start = SHM_READERS_LOCKS + i,
				      .l_len = 1 };
		if ((!lagging || header.reader_frames[i] < header.frames) &&
		    fcntl(files->fds[INDEX], F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
			return true;
	}
	return false;
}

int64_t db_files_main_bytes(const struct db_files *files)
{
	return status_of(files, MAIN).st_size;
}

int64_t db_files_log_bytes(const struct db_files *files)
{
	return status_of(files, LOG).st_size;
}

int64_t db_files_pending_pages(const struct db_files *files)
{
	struct index_header header = read_index(files);
	return (int64_t)header.frames - header.copied_frames;
}
