// How Linux on aarch64 makes system calls and stops threads. Include it through
// daemon/arch/syscalls.h.
#pragma once
#include <sys/syscall.h>

// Nothing is written to a tracee. To restart a system call takes PTRACE_SETREGSET, whose values a
// seccomp filter cannot see, and with which a subverted pmpd could run code in any process.
enum {
	KERNEL_RESTARTS_CALLS = 0,
	KERNEL_RESULT_OFFSET = 0,
	KERNEL_RESTART_CODE = 0,
};

// The older calls that this machine never had, with numbers that no call has.
enum {
	SYS_access = 1024,
	SYS_epoll_wait,
	SYS_fork,
	SYS_link,
	SYS_lstat,
	SYS_mkdir,
	SYS_open,
	SYS_pause,
	SYS_poll,
	SYS_readlink,
	SYS_rename,
	SYS_rmdir,
	SYS_select,
	SYS_stat,
	SYS_symlink,
	SYS_unlink,
	SYS_vfork,
};
