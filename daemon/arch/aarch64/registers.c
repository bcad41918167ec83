// perf, ptrace and core files all have the registers in DWARF's order.
#include "daemon/arch/registers.h"
#include "common/hash.h"
#include "daemon/arch/instructions.h"
#include <errno.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
	ADDRESS_BITS = 48, // A program has to ask for an address beyond these.
	REGISTER_VECTOR_WORDS =
		46, // VG, by which the size of a frame with SVE registers is counted.
	SYSCALL_ARGUMENTS = 6,
	MOST_SYSCALLS = 1024,
	LARGEST_SVE_BYTES = 9 << 10, // With vectors of 2048 bits.
};

static const uint64_t longest_address = (UINT64_C(1) << ADDRESS_BITS) - 1;
static uint64_t address_mask, vector_words;

__attribute__((constructor)) static void examine_processor(void)
{
	// Where addresses are shorter, signatures are longer. XPACLRI knows by how much, and does
	// nothing on a processor that signs nothing.
	register uint64_t link __asm__("x30") = longest_address;
	__asm__("hint #7" : "+r"(link));
	address_mask = link;
	if (getauxval(AT_HWCAP) & HWCAP_SVE)
		__asm__ volatile(".arch_extension sve; cntd %0" : "=r"(vector_words));
}

uint64_t arch_strip(uint64_t pointer)
{
	return pointer & address_mask;
}

// Few programs change the length of their vectors from the system's default.
uint64_t registers_constant(unsigned number)
{
	return number == REGISTER_VECTOR_WORDS ? vector_words : 0;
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

void registers_set_syscall(struct registers *registers, long number, const uint64_t values[6])
{
	for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++)
		registers_set(registers, i, values[i]);
	if (number != SYS_restart_syscall) // The program asked for another.
		registers_set(registers, REGISTER_SYSCALL, number);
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
	address_mask = longest_address;
	return saved;
}

void registers_add_note(struct saved_registers *saved, uint32_t type, const void *note, size_t size)
{
	uint64_t words[2] = { 0 };
	memcpy(words, note, size < sizeof words ? size : sizeof words);
	if (type == NT_ARM_TLS)
		saved->thread_pointer = words[0];
	if (type == NT_ARM_PAC_MASK) // That of data, and that of code.
		address_mask &= ~words[1];
	if (type == NT_ARM_SVE) // Two sizes of 32 bits, and then the vectors' length in bytes.
		vector_words = (uint16_t)words[1] / sizeof *words;
}

// The kernel has moved PC back to a call that it would restart. One that it would not has failed,
// and its result has replaced its first argument.
void registers_add_code(struct saved_registers *saved, const uint8_t code[8])
{
	enum {
		LENGTH = ARCH_LONGEST_INSTRUCTION
	};
	uint64_t *value = saved->general.value;
	if (instructions_decode(code + LENGTH, LENGTH, 0).flow == FLOW_SYSCALL)
		value[REGISTER_PC] += LENGTH;
	else if (instructions_decode(code, LENGTH, 0).flow != FLOW_SYSCALL ||
		 (int64_t)value[REGISTER_RESULT] != -EINTR)
		return;
	saved->syscall = (int32_t)value[REGISTER_SYSCALL];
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

uint64_t registers_hash_vectors(pid_t tid)
{
	union {
		struct user_fpsimd_struct simd;
		struct {
			uint32_t size; // Of what follows, and of this header.
		} sve;
		uint8_t bytes[LARGEST_SVE_BYTES];
	} state;
	struct iovec vector = { &state, sizeof state.simd };
	if (ptrace(PTRACE_GETREGSET, tid, NT_PRFPREG, &vector))
		return 0;
	uint64_t hash = hash_bytes(0, state.simd.vregs, sizeof state.simd.vregs);
	// Those are the low 128 bits of SVE's registers, if there are any.
	vector.iov_len = sizeof state.bytes;
	if (!ptrace(PTRACE_GETREGSET, tid, NT_ARM_SVE, &vector))
		hash = hash_bytes(hash, state.bytes, MIN(state.sve.size, vector.iov_len));
	return hash;
}
