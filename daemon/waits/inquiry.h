// Works out the other end of a wait, from its system call. This searches /proc and asks the kernel
// about sockets, so it is for the survey's thread.
#pragma once
#include "daemon/waits/answer.h"
#include "daemon/waits/futex.h"

struct question {
	pid_t pid, tid;
	struct proc_syscall call;
	bool uninterruptible;
	bool is_futex;
	struct futex_wait futex;
};

// What the questions of one survey share. Each part is read when it is first needed.
struct inquiry {
	struct descriptors *descriptors;
	struct socket_table *socket_tables;
	struct family *family;
	VEC(struct owner) owners;
};

// A lock's owner, as a process names it and as we do.
struct owner {
	pid_t viewer, id;
	bool shared;
	pid_t pid, tid;
	bool gone;
	char name[64];
};

// Whether a wait in this call can have an other end, futexes apart.
bool inquiry_covers(const struct proc_syscall *call);
void inquiry_answer(struct inquiry *inquiry, const struct question *question, struct answer *out);
void inquiry_clear(struct inquiry *inquiry); // All zero is empty.
