#include "daemon/target/departed.h"
#include <fcntl.h>
#include <sys/stat.h>

enum {
	MOST_MAPPINGS = 256
};

struct departed {
	struct target *relative;
	VEC(struct map_line) lines; // Each owns its path.
};

static size_t read_nothing(struct target *target, const struct iovec *pieces, size_t count,
			   void *buffer)
{
	return 0;
}

static int by_start(const void *left, const void *right)
{
	const struct map_line *a = left, *b = right;
	return (a->start > b->start) - (a->start < b->start);
}

static bool list_maps(struct target *target, struct maps *out)
{
	const struct departed *departed = target->self;
	*out = (struct maps){ 0 };
	FOR_EACH(line, &departed->lines)
		PUSH(&out->lines, *line);
	SORT(&out->lines, by_start);
	return out->lines.count;
}

static bool still_maps(struct target *target, uint64_t start, uint64_t end, const char *path)
{
	return true;
}

static int locate(struct target *target, const char *path)
{
	struct target *relative = ((struct departed *)target->self)->relative;
	return relative->ops->locate(relative, path);
}

// The relative may have just exited too. Most often it saw what we see.
static int locate_mapped(struct target *target, const struct map_line *mapping)
{
	struct stat file;
	AUTO(close) int handle = locate(target, mapping->path);
	if (handle < 0)
		handle = open(mapping->path, O_PATH | O_CLOEXEC);
	bool is_same = handle >= 0 && !fstat(handle, &file) && S_ISREG(file.st_mode) &&
		       file.st_ino == mapping->inode;
	return is_same ? TAKE_FD(handle) : -1;
}

static pid_t inner_id(struct target *target, pid_t tid)
{
	return tid;
}

static void close_departed(struct target *target)
{
	struct departed *departed = target->self;
	FOR_EACH(line, &departed->lines)
		free((char *)line->path);
	free(departed->lines.items);
	free(departed);
}

struct target *departed_open(struct target *relative)
{
	static const struct target_ops ops = {
		.read = read_nothing,
		.maps = list_maps,
		.still_maps = still_maps,
		.locate_mapped = locate_mapped,
		.locate = locate,
		.inner_id = inner_id,
		.close = close_departed,
	};
	struct departed *departed = NEW(struct departed);
	departed->relative = relative;
	return target_new(&ops, departed, relative->identity, relative->tid);
}

void departed_map(struct target *target, const struct map_line *mapping)
{
	struct departed *departed = target->self;
	size_t kept = 0;
	FOR_EACH(line, &departed->lines) {
		if (line->start < mapping->end && mapping->start < line->end)
			free((char *)line->path);
		else
			departed->lines.items[kept++] = *line;
	}
	departed->lines.count = kept;
	if (kept == MOST_MAPPINGS)
		return;
	PUSH(&departed->lines, *mapping);
	departed->lines.items[kept].path = xstrdup(mapping->path);
}
