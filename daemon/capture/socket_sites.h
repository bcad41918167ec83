// Where the C library's send and receive calls return from the kernel.
#pragma once
#include "common/macros.h"

struct socket_sites {
	size_t count;
	uint64_t addresses[16]; // Senders come first.
};

struct space;
// Leaves *out alone if the process has no C library.
void socket_sites_find(const struct space *space, struct socket_sites *out);
