// How Linux on aarch64 makes system calls and stops threads. Include it through
// daemon/arch/syscalls.h.
#pragma once
#include <sys/syscall.h>

enum {
	// Nothing is written to a tracee. To restart a system call takes PTRACE_SETREGSET, whose
	// values a seccomp filter cannot see, so a subverted pmpd could run code in any process.
	KERNEL_RESTARTS_CALLS = 0,
	KERNEL_RESULT_OFFSET = 0,
	KERNEL_RESTART_CODE = 0,

	KERNEL_BREAKPOINT_BYTES = 4,
	// A thread gets past a breakpoint by a single step, as under a debugger.
	KERNEL_STEPS_OVER_BREAKPOINTS = 1,
	KERNEL_REPLACES_ARGUMENT = 1, // A system call's result replaces its first argument.
	KERNEL_SETUP_BYTES = 128, // So far before a call's end, its number is put in place.
};

// The older calls that this machine never had, with numbers that no call has.
enum {
	SYS_access = FIRST_SPARE_SYSCALL,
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
