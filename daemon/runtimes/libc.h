// What differs between the C libraries that an interpreter may be built on.
#pragma once
#include "daemon/runtimes/host.h"

struct libc {
	size_t thread_id; // Where a pthread_t keeps it.
	size_t mutex_extra; // How much larger than 40 bytes a pthread_mutex_t is.
};

struct libc libc_find(const struct host *host);
