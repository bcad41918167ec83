// Other processes' open files.
#pragma once
#include "daemon/waits/lookup.h"

// A descriptor that a thread is waiting on.
struct awaited {
	pid_t pid, tid;
	int fd;
	const char *link; // What /proc shows for it.
	bool writing;
	unsigned flags; // For its ends.
};

struct descriptor {
	pid_t pid;
	int fd;
	uint64_t key;
};

struct descriptors {
	struct descriptor *items;
	size_t count, capacity;
	bool partial; // The search was cut short.
};

// Every descriptor, in any process that we may look into, whose link ends in the same name. The
// result is borrowed from `cache`. The search is bounded, and begins around process `near`.
struct descriptors descriptors_find(struct lookup_cache *cache, pid_t near, const char *link);
void descriptors_free(struct descriptors *descriptors); // Accepts NULL.

char *descriptor_read_info(pid_t id, int fd); // Its fdinfo, or NULL.
