// Who holds the flock, POSIX or open file description lock that a thread wants.
#pragma once
#include "daemon/waits/question.h"

struct file_lock {
	enum end_kind kind;
	bool exclusive;
	pid_t pid; // Of whoever took it, or -1.
	int64_t inode; // Or -1.
	int64_t first, last; // Bytes.
};

// Parses a line of /proc/locks, or what follows "lock:" in fdinfo. False for a lease or a waiter.
bool file_lock_parse(const char *line, struct file_lock *out);
bool file_locks_conflict(const struct file_lock *a, const struct file_lock *b);
// False if `call` does not take a lock.
bool file_locks_answer(struct lookup_cache *cache, const struct awaited *awaited,
		       const struct proc_syscall *call, struct answer *out);
