// A thread's general registers, numbered as DWARF numbers them.
// Each machine implements the headers of this folder in a folder of its own.
#pragma once
#include "common/macros.h"
#include <machine.h> // From the folder of the machine that is built for.
#include <sys/procfs.h>
#include <sys/types.h>

// The bytes that a relocation of this type fills with a plain address, or 0.
static inline size_t arch_relocation_width(uint64_t type)
{
	return type == ARCH_RELOCATION_64 ? 8 : type == ARCH_RELOCATION_32 ? 4 : 0;
}

enum {
	ARCH_HAS_LINK = REGISTER_LINK != REGISTER_PC
};

struct registers {
	uint64_t known; // A bit for each.
	uint64_t value[REGISTER_COUNT];
};

static inline bool registers_have(const struct registers *registers, unsigned number)
{
	return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->known |= UINT64_C(1) << number;
	registers->value[number] = value;
}

// A register that DWARF may name, and that is taken to be the same in every thread. Or 0.
uint64_t registers_constant(unsigned number);

// False if the registers alone show that the thread is not in a system call, nor just out of one.
bool registers_may_follow_syscall(const struct registers *registers);

// What the system call that has just returned was given. On aarch64 the first is by now its result.
void registers_syscall_arguments(const struct registers *registers, uint64_t out[6]);
// The reverse, for one that has yet to. vfork() keeps its return address in such a register.
void registers_set_syscall(struct registers *registers, long number, const uint64_t values[6]);

// For perf_event_attr.sample_regs_user. A sample then has REGISTER_COUNT values.
uint64_t registers_perf_mask(void);
void registers_from_perf(const uint64_t *values, struct registers *out);

struct saved_registers {
	struct registers general;
	uint64_t thread_pointer;
	long syscall; // That the thread was waiting in, or -1.
	uint64_t arguments[6];
};

// From the `pr_reg` of a core file's NT_PRSTATUS.
struct saved_registers registers_from_core(const elf_gregset_t values);
// Adds what one of the "LINUX" notes after it says. That may change arch_strip() and
// registers_constant(), which then describe the machine that the core came from.
void registers_add_note(struct saved_registers *saved, uint32_t type, const void *note,
			size_t size);
// Adds what the code shows. `code` has the four bytes on each side of PC.
void registers_add_code(struct saved_registers *saved, const uint8_t code[8]);

// The next two are for a thread in a ptrace stop.

// If `interrupted`, the stop was ours, and a call that it made fail with EINTR is set to restart.
bool registers_from_tracee(pid_t tid, bool interrupted, struct registers *out);
uint64_t registers_hash_vectors(pid_t tid);
