// The descriptors that a thread in poll, select or epoll_wait is watching.
#pragma once
#include "daemon/arch/syscalls.h"
#include "daemon/target/procfs.h"
#include <poll.h>

enum {
	MOST_POLLED = 16
};

struct polled {
	struct pollfd fds[MOST_POLLED];
	size_t count; // If it exceeds the array, that is incomplete.
};

// `kind` is that of `call`.
void polled_read(pid_t tid, const struct proc_syscall *call, enum syscall_wait kind,
		 struct polled *out);

static inline bool polled_is_wanted(const struct pollfd *fd)
{
	return fd->fd >= 0 && fd->events & (POLLIN | POLLRDNORM | POLLOUT);
}
