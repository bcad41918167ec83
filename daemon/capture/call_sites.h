// Finds where a process makes the system calls that are worth a probe.
#pragma once
#include "daemon/unwind/space.h"

enum {
	CALL_SITES = 32,
	// A function has one for a process with threads, and one for a process without.
	SITES_PER_CALL = 2,
};

struct call_site {
	long number; // -1 if there is no system call, or the code does not show which.
	uint64_t entry; // Where to see what its result will replace, or 0 if that is not needed.
	bool exists;
};

// The system call that ends at `address`.
struct call_site call_site_before(const struct space *space, uint64_t address);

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
