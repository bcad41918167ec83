// Finds where the C library makes the system calls that are worth a probe.
#pragma once
#include "daemon/unwind/space.h"

enum {
	CALL_SITES = 32,
	// A function has one for a process with threads, and one for a process without.
	SITES_PER_CALL = 2,
};

// Where some of the C library's system calls return from the kernel.
struct call_sites {
	size_t count;
	uint64_t addresses[CALL_SITES];
};

void call_sites_add(struct call_sites *sites, uint64_t address); // Unless it is there, or full.

struct library_sites {
	struct call_sites sockets, attempts, connect_results;
	struct call_sites accepts; // These are where the functions start.
};

// All are empty if the process has no such library.
struct library_sites call_sites_of_library(const struct space *space);
