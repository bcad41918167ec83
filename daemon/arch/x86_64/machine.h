// The constants of x86-64. Include it through daemon/arch/registers.h.
#pragma once
#include <elf.h>
#include <stdint.h>

#define ARCH_NAME "x86-64"

enum {
	ARCH_ELF_MACHINE = EM_X86_64,
	// Relocations that fill 8 or 4 bytes with a plain address.
	ARCH_RELOCATION_64 = R_X86_64_64,
	ARCH_RELOCATION_32 = R_X86_64_32,
	ARCH_RED_ZONE = 128, // Bytes below SP that a leaf function may use.
	// Of a thread's four. The last is for debuggers, and for where SYSCALL_GIVEN is made.
	ARCH_BREAKPOINTS = 3,
	ARCH_LARGEST_PAGE = 4 << 10,
	ARCH_LONGEST_INSTRUCTION = 15,
	// To restart a system call, PTRACE_POKEUSER puts -ERESTARTNOHAND in rax.
	ARCH_RESULT_OFFSET = 80,
	ARCH_RESTART_CODE = -514,
};

enum {
	REGISTER_SYSCALL = 0,
	REGISTER_RESULT = 0, // rax
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 16,
	REGISTER_COUNT,
	REGISTER_LINK = REGISTER_PC, // There is none: a call pushes its return address.
	// rbx, rbp and r12 to r15.
	REGISTERS_CALLEE_SAVED = 1 << 3 | 1 << 6 | 0xf << 12,
};

// Offsets in glibc's descriptor of a thread, which a pthread_t points to.
enum {
	GLIBC_THREAD_SELF = 0x10, // A pointer to the descriptor itself.
	GLIBC_THREAD_SELF_TARGET = 0,
	GLIBC_THREAD_TID = 0x2d0,
	GLIBC_THREAD_MOST_BELOW = 0, // How far below the thread pointer it may begin.
};

// How syscall(3) enters the kernel: mov 8(%rsp), %r9; syscall.
#define GLIBC_SYSCALL_TAIL "\x4c\x8b\x4c\x24\x08\x0f\x05"

// A pointer without its signature or tag. Here it has neither.
static inline uint64_t arch_strip(uint64_t pointer)
{
	return pointer;
}
