#include "daemon/arch/instructions.h"
#include "daemon/arch/syscalls.h"
#include <string.h>

enum {
	LENGTH = 4,
	MOST_SYSCALLS = 1024,
};

static const uint32_t svc = 0xd4000001, nop = 0xd503201f;

static uint32_t word_at(const uint8_t *code, size_t index)
{
	uint32_t word;
	memcpy(&word, code + index * LENGTH, LENGTH);
	return word;
}

// NOP, BTI, and those that sign and authenticate.
static bool is_hint(uint32_t word)
{
	return (word & 0xfffff01f) == 0xd503201f;
}

struct call_instruction instructions_call_before(const uint8_t code[IDIOM_BYTES],
						 uint64_t return_address)
{
	struct instruction call =
		instructions_decode(code + IDIOM_BYTES - LENGTH, LENGTH, return_address - LENGTH);
	if (return_address % LENGTH || call.flow != FLOW_CALL)
		return (struct call_instruction){ 0 };
	return (struct call_instruction){ LENGTH, START_CERTAIN, call.target };
}

// A stub may use no register but x16 and x17.
uint64_t instructions_stub_slot(const uint8_t *code, size_t size, uint64_t address)
{
	struct decoder decoder = { 0 };
	for (size_t at = 0; at + LENGTH <= size; at += LENGTH) {
		uint32_t word = word_at(code + at, 0);
		struct instruction next =
			instructions_decode_next(&decoder, code + at, LENGTH, address + at);
		if (next.flow != FLOW_NEXT)
			return next.flow == FLOW_JUMP ? next.slot : 0;
		if (!is_hint(word) && (word & 0x1e) != 16)
			break;
	}
	return 0;
}

// BTI and signing make entries longer, and linkers pad them after the jump.
size_t instructions_stub_size(const uint8_t *code, size_t size)
{
	size_t at = 0;
	for (bool has_jumped = false; at + LENGTH <= size; at += LENGTH) {
		enum flow flow = instructions_decode(code + at, LENGTH, 0).flow;
		if (has_jumped && flow != FLOW_TRAP && word_at(code + at, 0) != nop)
			break;
		has_jumped |= flow == FLOW_JUMP;
	}
	return at ?: LENGTH;
}

uint64_t instructions_far_jump(const uint8_t *code, size_t size, uint64_t address)
{
	struct instruction jump = instructions_decode(code, size, address);
	return address % LENGTH || jump.flow != FLOW_JUMP ? 0 : jump.target;
}

size_t instructions_skip_to_transfer(const uint8_t *code, size_t size)
{
	size_t at = 0;
	while (at + LENGTH <= size && (code[at + 3] & 0x7c) != 0x14 &&
	       (code[at + 3] & 0xfe) != 0xd6)
		at += LENGTH;
	return at;
}

bool instructions_end_signal(const uint8_t code[IDIOM_BYTES])
{
	return word_at(code, 0) == 0xd2801168 &&
	       word_at(code, 1) == svc; // mov x8, #SYS_rt_sigreturn
}

// The result is where the first argument goes.
uint64_t instructions_pass_result_to(const uint8_t code[IDIOM_BYTES], uint64_t address)
{
	struct instruction next = instructions_decode(code, LENGTH, address);
	return next.flow == FLOW_CALL ? next.target : 0;
}

bool instructions_end_entry_point(const uint8_t code[IDIOM_BYTES])
{
	return word_at(code, 0) == 0xd2800ba8 && word_at(code, 1) == svc; // mov x8, #SYS_exit
}

bool instructions_at_edge(const uint8_t code[IDIOM_BYTES], bool after_call, struct rule *out)
{
	size_t at = 0;
	while (at + LENGTH < IDIOM_BYTES && is_hint(word_at(code + at, 0)))
		at += LENGTH;
	struct instruction next = instructions_decode(code + at, LENGTH, 0);
	if (after_call)
		return false;
	*out = rule_at_entry(0);
	if (next.sets_fp && !next.fp_offset) { // The frame's record has just been pushed.
		*out = rule_by_frame_pointer();
		out->cfa_register = REGISTER_SP;
		return true;
	}
	return next.flow == FLOW_RETURN || (next.sp_change < 0 && next.saves.count == 2 &&
					    next.saves.registers[0] == REGISTER_FP);
}

bool instructions_end_in_syscall(const uint8_t *code, size_t size, long *number)
{
	if (size < LENGTH || word_at(code + size - LENGTH, 0) != svc)
		return false;
	struct decoder decoder = { 0 };
	bool is_given = false;
	for (size_t at = size % LENGTH; at < size; at += LENGTH) {
		enum flow flow = instructions_decode_next(&decoder, code + at, LENGTH, 0).flow;
		// mov x8, x1 or mov x8, x6
		is_given |=
			word_at(code + at, 0) == 0xaa0103e8 || word_at(code + at, 0) == 0xaa0603e8;
		if (flow == FLOW_JUMP || flow == FLOW_RETURN) {
			decoder.constants.known = 0;
			is_given = false;
		}
	}
	uint64_t value = decoder.constants.value[REGISTER_SYSCALL];
	bool is_known = registers_have(&decoder.constants, REGISTER_SYSCALL);
	*number = is_known && value < MOST_SYSCALLS ? (long)value : is_given ? SYSCALL_GIVEN : -1;
	return true;
}

// SVC itself cannot take one. What comes before it may be a call that does not return, and then the
// first branch to it has to do.
size_t instructions_syscall_entry(const uint8_t *code, size_t size)
{
	size_t usual = 2 * LENGTH;
	if (size >= usual && instructions_decode(code + size - usual, LENGTH, 0).flow == FLOW_CALL)
		for (size_t at = size % LENGTH; at < size; at += LENGTH)
			if (instructions_decode(code + at, LENGTH, at).target == size - LENGTH)
				return size - at;
	return usual;
}

bool instructions_find_syscall(const uint8_t *code, size_t size, long *number, size_t *offset)
{
	while (*offset + LENGTH <= size) {
		*offset += LENGTH;
		size_t length = *offset < KERNEL_SETUP_BYTES ? *offset : KERNEL_SETUP_BYTES;
		if (instructions_end_in_syscall(code + *offset - length, length, number) &&
		    *number >= 0)
			return true;
	}
	return false;
}
