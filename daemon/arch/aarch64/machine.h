// The constants of aarch64. Include it through daemon/arch/registers.h.
#pragma once
#include <elf.h>
#include <stdint.h>

#define ARCH_NAME "aarch64"

enum {
	ARCH_ELF_MACHINE = EM_AARCH64,
	// Relocations that fill 8 or 4 bytes with a plain address.
	ARCH_RELOCATION_64 = R_AARCH64_ABS64,
	ARCH_RELOCATION_32 = R_AARCH64_ABS32,
	ARCH_RED_ZONE = 16, // The ABI has none, but Go keeps its frame pointer below SP.
	ARCH_BREAKPOINTS = 3, // Servers have four to sixteen.
	ARCH_LARGEST_PAGE = 64 << 10,
	ARCH_LONGEST_INSTRUCTION = 4,
};

// Before these come x0 to x28.
enum {
	REGISTER_RESULT = 0,
	REGISTER_SYSCALL = 8,
	REGISTER_FP = 29,
	REGISTER_LINK = 30, // Where a call leaves its return address.
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_COUNT,
	REGISTERS_CALLEE_SAVED = 0x7ff << 19, // x19 to x29.
};

// Offsets in glibc's descriptor of a thread, which a pthread_t points to. It ends at the thread
// pointer, and its size differs from release to release.
enum {
	GLIBC_THREAD_SELF = 0x310, // `specific[0]`, which points into the descriptor itself,
	GLIBC_THREAD_SELF_TARGET = 0x110, // at `specific_1stblock`.
	GLIBC_THREAD_TID = 0xd0,
	GLIBC_THREAD_MOST_BELOW = 4096, // How far below the thread pointer it may begin.
};

// How syscall(3) enters the kernel: mov x6, x7; svc #0.
#define GLIBC_SYSCALL_TAIL "\xe6\x03\x07\xaa\x01\x00\x00\xd4"

// A pointer without its signature or tag.
uint64_t arch_strip(uint64_t pointer);
