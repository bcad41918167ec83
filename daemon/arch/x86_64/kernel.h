// How Linux on x86-64 makes system calls and stops threads. Include it through
// daemon/arch/syscalls.h.
#pragma once
#include <sys/syscall.h>

// The one write to a tracee: PTRACE_POKEUSER, of -ERESTARTNOHAND to rax, restarts a system call.
enum {
	KERNEL_RESTARTS_CALLS = 1,
	KERNEL_RESULT_OFFSET = 80,
	KERNEL_RESTART_CODE = -514,
};
