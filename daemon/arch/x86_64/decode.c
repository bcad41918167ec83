// Capstone's account of an instruction, boiled down to what it does to PC and the stack.
#include "common/background.h"
#include "daemon/arch/instructions.h"
#include <capstone.h>
#include <string.h>
#include <sys/param.h>

enum {
	WORD = 8
};

// A handle serves one thread at a time, and Capstone sorts tables of its own on first use.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static csh handle;
static cs_insn *decoded;

static bool disassemble(const uint8_t *code, size_t size, uint64_t address)
{
	if (!decoded) {
		if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle))
			abort();
		cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
		decoded = cs_malloc(handle);
	}
	size = MIN(size, ARCH_LONGEST_INSTRUCTION);
	return cs_disasm_iter(handle, &code, &size, &address, decoded);
}

// Capstone 4 lacks much of AVX-512, which glibc's string functions use, and the instructions for
// shadow stacks and protection keys. None of them jumps or moves SP, and each has its operands
// encoded as a mov has, so that is measured in its place.
static unsigned length_of_newer(const uint8_t *code, size_t size)
{
	uint8_t bytes[2 * ARCH_LONGEST_INSTRUCTION] = { 0 };
	memcpy(bytes, code, MIN(size, ARCH_LONGEST_INSTRUCTION));
	size_t at = bytes[0] == 0x66 || bytes[0] == 0xf2 || bytes[0] == 0xf3;
	at += (bytes[at] & 0xf0) == 0x40;
	uint8_t escape = bytes[at], next = bytes[at + 1];
	unsigned map = 1;
	if (escape == 0x62 || escape == 0xc4) { // EVEX, and the long VEX.
		map = next & 7;
		at += escape == 0x62 ? 4 : 3;
	} else if (escape == 0x0f && (next == 0x38 || next == 0x3a)) {
		map = next == 0x38 ? 2 : 3;
		at += 2;
	} else if (escape == 0x0f || escape == 0xc5) {
		at += escape == 0x0f ? 1 : 2;
	} else {
		return 0;
	}
	static const uint8_t with_immediate[] = { 0x70, 0x71, 0x72, 0x73, 0xc2, 0xc4, 0xc5, 0xc6 };
	bool has_immediate =
		map == 3 || (map == 1 && memchr(with_immediate, bytes[at], sizeof with_immediate));
	bytes[at] = 0x8b;
	size_t length = disassemble(bytes + at, sizeof bytes - at, 0) ? decoded->size : 0;
	length += length ? at + has_immediate : 0;
	return length <= MIN(size, ARCH_LONGEST_INSTRUCTION) ? length : 0;
}

static enum flow flow_of(const cs_insn *insn)
{
	switch (insn->id) {
	case X86_INS_CALL:
		return FLOW_CALL;
	case X86_INS_JMP:
		return FLOW_JUMP;
	case X86_INS_RET:
		return FLOW_RETURN;
	case X86_INS_SYSCALL:
		return FLOW_SYSCALL;
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD2:
	case X86_INS_LJMP:
		return FLOW_TRAP;
	default:
		if (!insn->bytes[0] && !insn->bytes[1])
			return FLOW_TRAP;
		return cs_insn_group(handle, insn, CS_GRP_JUMP) ? FLOW_BRANCH : FLOW_NEXT;
	}
}

static bool is_register(const cs_x86_op *operand, x86_reg name)
{
	return operand->type == X86_OP_REG && operand->reg == name;
}

static bool is_offset_from(const cs_x86_op *operand, x86_reg base)
{
	return operand->type == X86_OP_MEM && operand->mem.base == base && !operand->mem.index;
}

static void note_restored(struct instruction *out, const cs_x86_op *to, int64_t offset)
{
	static const x86_reg callee_saved[] = {
		[3] = X86_REG_RBX,  [6] = X86_REG_RBP,  [12] = X86_REG_R12,
		[13] = X86_REG_R13, [14] = X86_REG_R14, [15] = X86_REG_R15
	};
	for (unsigned i = 0; i < ARRAY_SIZE(callee_saved); i++)
		if (callee_saved[i] && is_register(to, callee_saved[i]))
			out->restores = (struct spill){ 1, { i }, (int32_t)offset };
}

static void note_stack(struct instruction *out, unsigned id, const cs_x86_op *to,
		       const cs_x86_op *from)
{
	bool is_from_fp = (id == X86_INS_LEA && is_offset_from(from, X86_REG_RBP)) ||
			  (id == X86_INS_MOV && is_register(from, X86_REG_RBP));
	if (id == X86_INS_PUSH || id == X86_INS_PUSHFQ) {
		out->sp_change = -WORD;
	} else if (id == X86_INS_POP || id == X86_INS_POPFQ) {
		out->sp_change = WORD;
		note_restored(out, to, 0);
	} else if (id == X86_INS_LEAVE || (is_register(to, X86_REG_RSP) && is_from_fp)) {
		out->sp_effect = SP_FROM_FP;
	} else if (id == X86_INS_MOV && is_register(to, X86_REG_RBP)) {
		out->sets_fp = is_register(from, X86_REG_RSP);
		if (is_offset_from(from, X86_REG_RSP))
			note_restored(out, to, from->mem.disp);
	} else if (!is_register(to, X86_REG_RSP) || id == X86_INS_TEST ||
		   (id == X86_INS_CMP && from->type != X86_OP_REG)) {
		return;
	} else if ((id == X86_INS_ADD || id == X86_INS_SUB) && from->type == X86_OP_IMM) {
		out->sp_change = id == X86_INS_ADD ? from->imm : -from->imm;
	} else if (id == X86_INS_LEA && is_offset_from(from, X86_REG_RSP)) {
		out->sp_change = from->mem.disp;
	} else {
		out->sp_effect = SP_COMPUTED;
	}
}

static uint8_t number_of(x86_reg name)
{
	static const x86_reg names[] = { X86_REG_RAX, X86_REG_RDX, X86_REG_RCX, X86_REG_RBX,
					 X86_REG_RSI, X86_REG_RDI, X86_REG_RBP, X86_REG_RSP,
					 X86_REG_R8,  X86_REG_R9,  X86_REG_R10, X86_REG_R11,
					 X86_REG_R12, X86_REG_R13, X86_REG_R14, X86_REG_R15 };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i] == name)
			return i;
	return REGISTER_COUNT;
}

// Capstone 4 takes the destinations of some moves for sources, and the operand of a test for a
// destination. So the place of an operand says more.
static struct operand find_stored(const cs_insn *insn, const cs_x86_op *to)
{
	bool writes = insn->detail->x86.op_count > 1
			      ? insn->id != X86_INS_CMP && insn->id != X86_INS_TEST &&
					insn->id != X86_INS_BT
			      : to->access & CS_AC_WRITE;
	if (to->type != X86_OP_MEM || to->mem.segment == X86_REG_FS || !writes)
		return (struct operand){ 0 };
	uint64_t next = to->mem.base == X86_REG_RIP ? insn->address + insn->size : 0;
	return (struct operand){ to->size, number_of(to->mem.base), number_of(to->mem.index),
				 to->mem.scale, next + to->mem.disp };
}

static struct instruction summarise(const cs_insn *insn)
{
	static const cs_x86_op none;
	const cs_x86 *x86 = &insn->detail->x86;
	const cs_x86_op *first = x86->op_count ? &x86->operands[0] : &none;
	const cs_x86_op *second = x86->op_count > 1 ? &x86->operands[1] : &none;
	struct instruction out = { .length = insn->size, .flow = flow_of(insn) };
	if (is_offset_from(second, X86_REG_RIP))
		out.variable = insn->address + insn->size + second->mem.disp;
	out.accessed = is_offset_from(first, X86_REG_RIP)
			       ? insn->address + insn->size + first->mem.disp
			       : out.variable;
	if (out.flow == FLOW_NEXT)
		out.stored = find_stored(insn, first);
	if (out.flow == FLOW_NEXT)
		note_stack(&out, insn->id, first, second);
	else if (first->type == X86_OP_IMM && out.flow != FLOW_RETURN)
		out.target = first->imm;
	else
		out.slot = out.accessed;
	return out;
}

struct instruction instructions_decode(const uint8_t *code, size_t size, uint64_t address)
{
	// A JIT may replace its code at any moment, so that is read again for every sample.
	static struct {
		uint64_t address;
		uint8_t code[ARCH_LONGEST_INSTRUCTION];
		struct instruction out;
	} recent[1021];
	LOCK_SCOPE(&lock);
	__typeof__(*recent) *known = &recent[address % ARRAY_SIZE(recent)];
	size_t length = known->out.length;
	if (known->address == address && length && length <= size &&
	    !memcmp(known->code, code, length))
		return known->out;
	bool is_decoded = disassemble(code, size, address);
	if (is_decoded)
		known->out = summarise(decoded);
	else
		known->out = (struct instruction){ length_of_newer(code, size) };
	// Cut short, it may have been taken for another.
	known->address = size < ARCH_LONGEST_INSTRUCTION && !is_decoded ? ~address : address;
	memcpy(known->code, code, known->out.length);
	return known->out;
}

struct instruction instructions_decode_next(struct decoder *decoder, const uint8_t *code,
					    size_t size, uint64_t address)
{
	return instructions_decode(code, size, address);
}
