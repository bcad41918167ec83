// How Linux on x86-64 makes system calls and stops threads. Include it through
// daemon/arch/syscalls.h.
#pragma once
#include <sys/syscall.h>

enum {
	// The one write to a tracee: PTRACE_POKEUSER, of -ERESTARTNOHAND to rax.
	KERNEL_RESTARTS_CALLS = 1,
	KERNEL_RESULT_OFFSET = 80,
	KERNEL_RESTART_CODE = -514,

	KERNEL_BREAKPOINT_BYTES = 8,
	KERNEL_STEPS_OVER_BREAKPOINTS = 0,
	KERNEL_REPLACES_ARGUMENT = 0, // A system call's result replaces its number.
	KERNEL_SETUP_BYTES = 48, // So far before a call's end, its number is put in place.
};
