// What each kind of look-up is given, and the parts that they are made of.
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

struct family {
	struct relation {
		pid_t pid, parent_pid;
	} * items;
	size_t count, capacity;
};

// A process of a database server that serves one client.
struct db_session {
	pid_t pid;
	enum {
		SESSION_IDLE,
		SESSION_IN_TRANSACTION, // And idle.
		SESSION_RUNNING,
		SESSION_WAITING, // For a lock.
	} activity;
	uint64_t database; // A hash of its name.
	uint64_t switches;
};

// What look-ups that run together share. Each part is read when it is first needed.
struct lookup_cache {
	struct descriptors descriptors;
	struct socket_table *socket_tables;
	struct family family, children;
	VEC(struct db_session) sessions; // Those that may hold a lock.
	pid_t sessions_of;
};

// family.c: processes and their parents, among them all the children of `parent`. The result is
// borrowed from `cache`, until the next call.
const struct family *family_list(struct lookup_cache *cache, pid_t parent);

// descriptors.c: other processes' open files.

// Every descriptor, in any process that we may look into, whose link ends in the same name. The
// result is borrowed from `cache`. The search is bounded, and begins around process `near`.
struct descriptors descriptors_find(struct lookup_cache *cache, pid_t near, const char *link);
char *descriptor_read_info(pid_t id, int fd); // Its fdinfo, or NULL.

// mounts.c: the file system that an absolute path is on.

void mounts_answer(const struct question *question, const char *path, struct answer *out);
// From the mountinfo of the waiter and of pmpd, which it changes and which may be NULL. Or NULL.
char *mounts_describe(char *theirs, char *ours, const char *path);

// pipes.c: who holds the other end of a pipe or FIFO. False if it is neither.
bool pipes_answer(struct lookup_cache *cache, const struct awaited *awaited, struct answer *out);

// sockets.c: a socket's peer, its queues, and whether it is owed a reply.

bool sockets_is_listening(struct lookup_cache *cache, const struct awaited *awaited);
void sockets_answer(struct lookup_cache *cache, const struct awaited *awaited, struct answer *out);
// For a thread in connect(), which has a sockaddr of `size` bytes at `address`.
void sockets_answer_connect(const struct awaited *awaited, uint64_t address, size_t size,
			    struct answer *out);
