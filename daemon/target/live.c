// The back end for a process that is alive.
#include "daemon/target/procfs.h"
#include "daemon/target/target.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

static size_t read_pieces(struct target *target, const struct iovec *pieces, size_t count,
			  void *buffer)
{
	struct iovec whole = { buffer, 0 };
	for (size_t i = 0; i < count; i++)
		whole.iov_len += pieces[i].iov_len;
	ssize_t got = process_vm_readv(target->tid, &whole, 1, pieces, count, 0);
	return got < 0 ? 0 : got;
}

static bool read_maps(struct target *target, struct maps *out)
{
	*out = (struct maps){ .text = proc_read_all(target->tid, "maps", NULL) };
	char *cursor = out->text;
	for (struct map_line line; maps_next(&cursor, &line);)
		PUSH(&out->lines, line);
	return out->lines.count;
}

static bool still_maps(struct target *target, uint64_t start, uint64_t end, const char *path)
{
	AUTO(free)
	char *now = proc_read_link(target->tid, "map_files/%" PRIx64 "-%" PRIx64, start, end);
	return now ? maps_path_is(path, now) : errno != ENOENT;
}

static int locate_regular(const char *path, uint64_t inode)
{
	struct stat file;
	AUTO(close) int handle = open(path, O_PATH | O_CLOEXEC);
	if (handle < 0 || fstat(handle, &file) || !S_ISREG(file.st_mode))
		return -1;
	return !inode || file.st_ino == inode ? TAKE_FD(handle) : -1;
}

static int locate_mapped(struct target *target, const struct map_line *mapping)
{
	AUTO(free)
	char *exact = xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, target->tid,
				mapping->start, mapping->end);
	int handle = locate_regular(exact, 0);
	// That needs privilege. The last of these is for a process that has changed its root.
	AUTO(free) char *executable = xasprintf("/proc/%d/exe", target->tid);
	AUTO(free) char *in_root = xasprintf("/proc/%d/root%s", target->tid, mapping->path);
	const char *const paths[] = { in_root, executable, mapping->path };
	for (size_t i = 0; i < ARRAY_SIZE(paths) && handle < 0; i++)
		handle = locate_regular(paths[i], mapping->inode);
	return handle;
}

static int locate(struct target *target, const char *path)
{
	return proc_locate(target->tid, path, O_NOFOLLOW);
}

static pid_t inner_id(struct target *target, pid_t tid)
{
	struct proc_ids ids = proc_read_ids(tid);
	return ids.count ? ids.items[ids.count - 1] : tid;
}

struct target *target_open_live(struct identity *identity, pid_t tid)
{
	static const struct target_ops live = {
		.read = read_pieces,
		.maps = read_maps,
		.still_maps = still_maps,
		.locate_mapped = locate_mapped,
		.locate = locate,
		.inner_id = inner_id,
	};
	return target_new(&live, NULL, identity, tid);
}
