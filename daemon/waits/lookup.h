// Works out the other end of a wait, from its system call. This searches /proc and asks the kernel
// about sockets, so it is for the resolver's thread.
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

// What look-ups that run together share. Each part is read when it is first needed.
struct lookup_cache {
	struct descriptors *descriptors;
	struct socket_table *socket_tables;
	struct family *family;
};

// Whether a wait in this call can have an other end, futexes apart.
bool lookup_covers(const struct proc_syscall *call);
void lookup_answer(struct lookup_cache *cache, const struct question *question, struct answer *out);
void lookup_cache_clear(struct lookup_cache *cache); // All zero is empty.
