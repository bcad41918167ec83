// A runtime may not export the variables that pmpd needs, and a stripped build does not name them.
// But it exports functions that use them, whose code says where they are.
#pragma once
#include "daemon/runtimes/host.h"

// The first few that a function uses. The reader tells by their contents which is the one.
struct variables {
	uint64_t addresses[16];
	size_t count;
};

// `module` is a glob, as for host_find_module(). None are found until it has been loaded.
struct variables variables_of(const struct host *host, const char *module, const char *function);
