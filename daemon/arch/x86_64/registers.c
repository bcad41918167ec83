#include "daemon/arch/registers.h"
#include "common/hash.h"
#include "daemon/arch/syscalls.h"
#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

// The kernel's own results for a call that a signal or a stop has interrupted.
enum {
	ERESTARTSYS = 512,
	ERESTARTNOHAND = 514, // Restart, unless a signal handler runs.
	ERESTARTBLOCK = 516,
};

#define REGISTER(perf, user)                                                                       \
	{                                                                                          \
		PERF_REG_X86_##perf, offsetof(struct user_regs_struct, user)                       \
	}

static const struct {
	unsigned perf_bit;
	size_t user_offset;
} layout[REGISTER_COUNT] = {
	REGISTER(AX, rax),  REGISTER(DX, rdx),  REGISTER(CX, rcx),  REGISTER(BX, rbx),
	REGISTER(SI, rsi),  REGISTER(DI, rdi),  REGISTER(BP, rbp),  REGISTER(SP, rsp),
	REGISTER(R8, r8),   REGISTER(R9, r9),   REGISTER(R10, r10), REGISTER(R11, r11),
	REGISTER(R12, r12), REGISTER(R13, r13), REGISTER(R14, r14), REGISTER(R15, r15),
	REGISTER(IP, rip),
};

uint64_t registers_constant(unsigned number)
{
	return 0;
}

// The syscall instruction leaves its own return address in rcx.
bool registers_may_follow_syscall(const struct registers *registers)
{
	return registers_have(registers, 2) && registers->value[2] == registers->value[REGISTER_PC];
}

static const unsigned syscall_arguments[6] = { 5, 4, 1, 10, 8, 9 }; // rdi, rsi, rdx, r10, r8, r9

void registers_syscall_arguments(const struct registers *registers, uint64_t out[6])
{
	for (size_t i = 0; i < ARRAY_SIZE(syscall_arguments); i++)
		out[i] = registers->value[syscall_arguments[i]];
}

void registers_set_syscall(struct registers *registers, long number, const uint64_t values[6])
{
	for (size_t i = 0; i < ARRAY_SIZE(syscall_arguments); i++)
		registers_set(registers, syscall_arguments[i], values[i]);
}

uint64_t registers_perf_mask(void)
{
	uint64_t mask = 0;
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		mask |= UINT64_C(1) << layout[i].perf_bit;
	return mask;
}

void registers_from_perf(const uint64_t *values, struct registers *out)
{
	uint64_t mask = registers_perf_mask();
	for (unsigned i = 0; i < REGISTER_COUNT; i++) {
		uint64_t earlier = mask & ((UINT64_C(1) << layout[i].perf_bit) - 1);
		registers_set(out, i, values[__builtin_popcountll(earlier)]);
	}
}

static void from_user(const struct user_regs_struct *user, struct registers *out)
{
	for (unsigned i = 0; i < REGISTER_COUNT; i++) {
		uint64_t value;
		memcpy(&value, (const char *)user + layout[i].user_offset, sizeof value);
		registers_set(out, i, value);
	}
}

struct saved_registers registers_from_core(const elf_gregset_t values)
{
	struct user_regs_struct user;
	memcpy(&user, values, sizeof user);
	// A call that was not cut short had finished, and the thread was on its way back.
	long result = (long)user.rax;
	bool cut_short = result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTARTBLOCK);
	struct saved_registers saved = {
		.thread_pointer = user.fs_base,
		.syscall = cut_short && (long)user.orig_rax >= 0 ? (long)user.orig_rax : -1,
		.arguments = { user.rdi, user.rsi, user.rdx, user.r10, user.r8, user.r9 },
	};
	from_user(&user, &saved.general);
	return saved;
}

void registers_add_note(struct saved_registers *saved, uint32_t type, const void *note, size_t size)
{
}

void registers_add_code(struct saved_registers *saved, const uint8_t code[8])
{
}

bool registers_from_tracee(pid_t tid, bool interrupted, struct registers *out)
{
	struct user_regs_struct user;
	if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &(struct iovec){ &user, sizeof user }))
		return false;
	// The thread was seen running, so the call had only just begun and its timeout barely
	// stretches by starting over.
	if (interrupted && (long)user.rax == -EINTR && syscall_may_restart((long)user.orig_rax))
		ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax),
		       (long)-ERESTARTNOHAND);
	from_user(&user, out);
	return true;
}

uint64_t registers_hash_vectors(pid_t tid)
{
	// XSAVE's layout: x87 and SSE as FXSAVE has them, a header, and then every later extension.
	enum {
		EXTENSIONS_OFFSET = 576
	};
	union {
		struct user_fpregs_struct legacy;
		uint8_t bytes[16 << 10];
	} area;
	struct iovec vector = { &area, sizeof area };
	if (ptrace(PTRACE_GETREGSET, tid, NT_X86_XSTATE, &vector) ||
	    vector.iov_len < EXTENSIONS_OFFSET)
		return 0;
	uint64_t hash = hash_bytes(0, area.legacy.st_space, sizeof area.legacy.st_space);
	hash = hash_bytes(hash, area.legacy.xmm_space, sizeof area.legacy.xmm_space);
	return hash_bytes(hash, area.bytes + EXTENSIONS_OFFSET, vector.iov_len - EXTENSIONS_OFFSET);
}
