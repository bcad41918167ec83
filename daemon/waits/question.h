// What each kind of look-up is given.
#pragma once
#include "daemon/arch/syscalls.h"
#include "daemon/waits/futex.h"

struct question {
	pid_t pid, tid;
	struct proc_syscall call;
	bool uninterruptible;
	bool is_futex;
	struct futex_wait futex;
};

// A descriptor that a thread is waiting on.
struct awaited {
	pid_t pid, tid;
	int fd;
	const char *link; // What /proc shows for it.
	bool writing;
	unsigned flags; // For its ends.
};

struct descriptors {
	struct descriptor {
		pid_t pid;
		int fd;
		uint64_t key;
	} * items;
	size_t count, capacity;
	bool partial; // The search was cut short.
};

struct relation {
	pid_t pid, parent_pid;
};

// What look-ups that run together share. Each part is read when it is first needed.
struct lookup_cache {
	struct descriptors descriptors;
	struct socket_table *socket_tables;
	VEC(struct relation) family;
};
