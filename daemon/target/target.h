// A process as everything above this folder sees it: memory, mappings and files. It may be alive or
// a core file. Any call may block for as long as the process likes, and its answers may be lies.
#pragma once
#include "daemon/target/identity.h"
#include "daemon/target/maps.h"
#include <sys/uio.h>

struct target;

struct target_ops {
	// Fills `buffer` from each piece in turn, as close together in time as it can. Stops at the
	// first byte that is not there, and returns how many it got.
	size_t (*read)(struct target *target, const struct iovec *pieces, size_t count,
		       void *buffer);
	bool (*maps)(struct target *target, struct maps *out);
	// Whether that range still maps the file that `maps` called `path`.
	bool (*still_maps)(struct target *target, uint64_t start, uint64_t end, const char *path);
	// These two give an O_PATH descriptor, or -1. The process chose the path, so nothing is
	// opened until the caller has seen what it is. The first gives only a regular file.
	int (*locate_mapped)(struct target *target, const struct map_line *mapping);
	int (*locate)(struct target *target, const char *path);
	// The id that one of its threads has in the process's own PID namespace.
	pid_t (*inner_id)(struct target *target, pid_t tid);
	void (*close)(struct target *target); // Or NULL.
};

struct target {
	const struct target_ops *ops;
	void *self; // The back end's.
	struct identity *identity; // A reference.
	// A thread to read through, since the main one may have exited. Whoever is about to look at
	// a thread sets it.
	pid_t tid;
};

struct target *target_new(const struct target_ops *ops, void *self, struct identity *identity,
			  pid_t tid);
struct target *target_open_live(struct identity *identity, pid_t tid);
void target_close(struct target *target); // Accepts NULL.
DEFINE_AUTO(struct target *, target_close)

// Opens for reading what an O_PATH descriptor refers to, once that is known to be a regular file.
int target_reopen(int handle);

// Copies as much as is mapped from `address` on, and returns how much that was.
size_t target_read(struct target *target, uint64_t address, void *buffer, size_t size);

static inline bool target_read_all(struct target *target, uint64_t address, void *buffer,
				   size_t size)
{
	return target_read(target, address, buffer, size) == size;
}
