// perf, ptrace and core files all have the registers in DWARF's order.
#include "daemon/arch/registers.h"
#include "common/hash.h"
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
	ADDRESS_BITS = 48, // A program has to ask for an address beyond these.
	SYSCALL_ARGUMENTS = 6,
	MOST_SYSCALLS = 1024,
};

// Where addresses are shorter, signatures are longer. XPACLRI knows by how much, and does nothing
// on a processor that signs nothing.
uint64_t arch_strip(uint64_t pointer)
{
	register uint64_t link __asm__("x30") = pointer;
	__asm__("hint #7" : "+r"(link));
	return link & ((UINT64_C(1) << ADDRESS_BITS) - 1);
}

bool registers_may_follow_syscall(const struct registers *registers)
{
	return registers_have(registers, REGISTER_SYSCALL) &&
	       registers->value[REGISTER_SYSCALL] < MOST_SYSCALLS;
}

void registers_syscall_arguments(const struct registers *registers, uint64_t out[6])
{
	memcpy(out, registers->value, SYSCALL_ARGUMENTS * sizeof *out);
}

void registers_set_syscall_arguments(struct registers *registers, const uint64_t values[6])
{
	for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
		registers_set(registers, i, values[i]);
}

uint64_t registers_perf_mask(void)
{
	return (UINT64_C(1) << REGISTER_COUNT) - 1;
}

void registers_from_perf(const uint64_t *values, struct registers *out)
{
	out->known = registers_perf_mask();
	memcpy(out->value, values, sizeof out->value);
}

struct saved_registers registers_from_core(const elf_gregset_t values)
{
	struct saved_registers saved = { .general.known = registers_perf_mask(), .syscall = -1 };
	memcpy(saved.general.value, values, sizeof saved.general.value);
	registers_syscall_arguments(&saved.general, saved.arguments);
	return saved;
}

// A call that fails with EINTR cannot be restarted: the result has replaced its first argument.
bool registers_from_tracee(pid_t tid, bool interrupted, struct registers *out)
{
	struct iovec vector = { out->value, sizeof out->value };
	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &vector) ||
	    vector.iov_len != sizeof out->value)
		return false;
	out->known = registers_perf_mask();
	return true;
}

// These are also the low halves of SVE's registers.
uint64_t registers_hash_vectors(pid_t tid)
{
	struct user_fpsimd_struct state;
	struct iovec vector = { &state, sizeof state };
	if (ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &vector))
		return 0;
	return hash_bytes(0, state.vregs, sizeof state.vregs);
}
