#include "daemon/arch/instructions.h"
#include "daemon/arch/syscalls.h"
#include <string.h>

enum {
	DIRECT_CALL_BYTES = 5,
	LONGEST_CALL = 7, // Without a prefix.
	SHORT_STUB_BYTES = 8,
	STUB_BYTES = 16,
	SYSCALL_BYTES = 2,
	MOST_SYSCALLS = 1024,
};

#define BEGINS_WITH(code, size, bytes)                                                             \
	((size) >= sizeof(bytes) - 1 && !memcmp(code, bytes, sizeof(bytes) - 1))

static struct call_instruction call_of_length(const uint8_t *end, uint64_t address, unsigned length)
{
	const uint8_t *start = end - length;
	if (*start != 0xe8 && *start != 0xff)
		return (struct call_instruction){ 0 };
	struct instruction call = instructions_decode(start, length, address - length);
	if (call.flow != FLOW_CALL || call.length != length)
		return (struct call_instruction){ 0 };
	// The byte before may be a prefix, or the end of another instruction. Few of those end in
	// the prefix that selects r8 to r15, and few direct calls have any.
	uint8_t before = start[-1];
	if (call.target)
		return (struct call_instruction){ length,
						  before == 0x67 || before == 0x48 ? START_LIKELY
										   : START_CERTAIN,
						  call.target };
	if (before == 0x41)
		return (struct call_instruction){ length + 1, START_LIKELY };
	bool may_be_prefix = (before & 0xf0) == 0x40 || before == 0x3e;
	return (struct call_instruction){ length, may_be_prefix ? START_DOUBTFUL : START_LIKELY };
}

struct call_instruction instructions_call_before(const uint8_t code[IDIOM_BYTES],
						 uint64_t return_address)
{
	const uint8_t *end = code + IDIOM_BYTES;
	struct call_instruction direct = call_of_length(end, return_address, DIRECT_CALL_BYTES);
	// The bytes of a short indirect call would make an absurd displacement.
	if (direct.target && direct.target - return_address + (1 << 29) < 1 << 30)
		return direct;
	for (unsigned length = 2; length <= LONGEST_CALL; length++) {
		struct call_instruction call = call_of_length(end, return_address, length);
		if (call.length && !call.target)
			return call;
	}
	direct.target = 0;
	return direct;
}

uint64_t instructions_stub_slot(const uint8_t *code, size_t size, uint64_t address)
{
	size_t at = BEGINS_WITH(code, size, "\xf3\x0f\x1e\xfa") ? 4 : 0; // endbr64
	if (BEGINS_WITH(code + at, size - at, "\x41\xbb")) // mold's load an index into r11.
		at += instructions_decode(code + at, size - at, 0).length;
	struct instruction jump = instructions_decode(code + at, size - at, address + at);
	return jump.flow == FLOW_JUMP ? jump.slot : 0;
}

// sh_entsize is often 0. A short entry has room for nothing but its jump.
size_t instructions_stub_size(const uint8_t *code, size_t size)
{
	for (size_t at = 0; at < size && at < STUB_BYTES; at += SHORT_STUB_BYTES) {
		struct instruction first = instructions_decode(code + at, size - at, 0);
		if (first.flow != FLOW_JUMP || !first.slot)
			return STUB_BYTES;
	}
	return SHORT_STUB_BYTES;
}

uint64_t instructions_far_jump(const uint8_t *code, size_t size, uint64_t address)
{
	if (size < 2 || (code[0] != 0xe9 && (code[0] != 0x0f || (code[1] & 0xf0) != 0x80)))
		return 0;
	return instructions_decode(code, size, address).target;
}

size_t instructions_skip_to_transfer(const uint8_t *code, size_t size)
{
	return 0;
}

bool instructions_end_signal(const uint8_t code[IDIOM_BYTES])
{
	// mov $SYS_rt_sigreturn,%rax; syscall
	return BEGINS_WITH(code, IDIOM_BYTES, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05");
}

uint64_t instructions_pass_result_to(const uint8_t code[IDIOM_BYTES], uint64_t address)
{
	// mov %eax,%edi or mov %rax,%rdi; call
	size_t call = 2 + (code[0] == 0x48);
	if (!BEGINS_WITH(code + call - 2, IDIOM_BYTES - 1, "\x89\xc7\xe8"))
		return 0;
	return instructions_decode(code + call, IDIOM_BYTES - call, address + call).target;
}

bool instructions_end_entry_point(const uint8_t code[IDIOM_BYTES])
{
	return code[0] == 0xf4; // hlt, which no compiler emits.
}

bool instructions_at_edge(const uint8_t code[IDIOM_BYTES], bool after_call, struct rule *out)
{
	static const struct {
		const char *bytes;
		int pushed;
		bool may_follow_call; // Or else more of a function's frame would be left than this.
	} edges[] = {
		{ "\x55\x48\x89\xe5", 0 }, // push %rbp; mov %rsp,%rbp
		{ "\x55\x48\x8b\xec", 0 }, // The same, as HotSpot spells it.
		{ "\x48\x89\xe5", 8 },
		{ "\x48\x8b\xec", 8 },
		{ "\xc3", 0 }, // ret
		{ "\xc2", 0 },
		{ "\x49\x3b\xa7", 0 }, // HotSpot's poll before it returns.
		{ "\x48\x83\xc4\x08\xc3", 8, true }, // The end of CPython's stub for perf.
	};
	for (size_t i = 0; i < ARRAY_SIZE(edges); i++)
		if (!memcmp(code, edges[i].bytes, strlen(edges[i].bytes)) &&
		    (!after_call || edges[i].may_follow_call)) {
			*out = rule_at_entry(edges[i].pushed);
			return true;
		}
	return false;
}

// The number that `code` begins by putting in rax, or -1.
static long number_loaded(const uint8_t *code, size_t size)
{
	uint32_t number = MOST_SYSCALLS;
	if (size > sizeof number && code[0] == 0xb8) // mov $N,%eax
		memcpy(&number, code + 1, sizeof number);
	if (BEGINS_WITH(code, size, "\x31\xc0")) // xor %eax,%eax
		number = 0;
	// mov %rsi,%rax; mov %rdx,%rdi, or mov N(%rsp),%rax; syscall
	if (BEGINS_WITH(code, size, "\x48\x89\xf0\x48\x89\xd7") ||
	    (size > 5 && BEGINS_WITH(code, size, "\x48\x8b\x44\x24") &&
	     BEGINS_WITH(code + 5, size - 5, "\x0f\x05")))
		return SYSCALL_GIVEN;
	return number < MOST_SYSCALLS ? (long)number : -1;
}

// `code` begins by loading a number. Where the system call that gets that number ends, or 0.
static size_t end_of_syscall(const uint8_t *code, size_t size)
{
	for (size_t at = 0; !at || number_loaded(code + at, size - at) < 0;) {
		struct instruction next = instructions_decode(code + at, size - at, 0);
		at += next.length;
		if (!next.length || next.flow == FLOW_SYSCALL)
			return next.length ? at : 0;
	}
	return 0;
}

bool instructions_end_in_syscall(const uint8_t *code, size_t size, long *number)
{
	size_t start = size - SYSCALL_BYTES;
	if (size < SYSCALL_BYTES ||
	    instructions_decode(code + start, SYSCALL_BYTES, 0).flow != FLOW_SYSCALL)
		return false;
	for (size_t at = start; at-- > 0;) {
		*number = number_loaded(code + at, size - at);
		if (*number >= 0 && end_of_syscall(code + at, size - at) == size - at)
			return true;
	}
	*number = -1;
	return true;
}

size_t instructions_syscall_entry(const uint8_t *code, size_t size)
{
	return SYSCALL_BYTES;
}

bool instructions_find_syscall(const uint8_t *code, size_t size, long *number, size_t *offset)
{
	// The second byte is much the rarer.
	for (const uint8_t *at; (at = memchr(code + *offset, 0x05, size - *offset));) {
		*offset = at + 1 - code;
		size_t length = *offset < KERNEL_SETUP_BYTES ? *offset : KERNEL_SETUP_BYTES;
		if (at > code && at[-1] == 0x0f &&
		    instructions_end_in_syscall(at + 1 - length, length, number) && *number >= 0)
			return true;
	}
	return false;
}
