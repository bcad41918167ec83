#include "daemon/unwind/expression.h"
#include <dwarf.h>

enum {
	MOST_OPERATIONS = 64
};

struct machine {
	const struct expression_frame *frame;
	struct cursor code; // Its `failed` stands for any failure.
	uint64_t stack[MOST_OPERATIONS + 3];
	size_t depth;
};

static uint64_t pop(struct machine *machine)
{
	machine->code.failed |= !machine->depth;
	return machine->depth ? machine->stack[--machine->depth] : 0;
}

static void push(struct machine *machine, uint64_t value)
{
	machine->stack[machine->depth++] = value;
}

// This and the next two are false if the operation is not of their kind.
static bool push_operand(struct machine *machine, unsigned op)
{
	struct cursor *code = &machine->code;
	const struct expression_frame *frame = machine->frame;
	uint64_t value;
	if (op >= DW_OP_lit0 && op <= DW_OP_lit31) {
		value = op - DW_OP_lit0;
	} else if (op >= DW_OP_const1u && op <= DW_OP_const8s) {
		// They come in pairs, unsigned and then signed, of 1, 2, 4 and 8 bytes.
		unsigned size = 1U << (op - DW_OP_const1u) / 2, unused = 64 - 8 * size;
		value = cursor_uint(code, size);
		if ((op - DW_OP_const1u) % 2)
			value = (uint64_t)((int64_t)(value << unused) >> unused);
	} else if (op == DW_OP_constu || op == DW_OP_consts) {
		value = op == DW_OP_constu ? cursor_uleb(code) : (uint64_t)cursor_sleb(code);
	} else if ((op >= DW_OP_breg0 && op <= DW_OP_breg31) || op == DW_OP_bregx) {
		unsigned number = op == DW_OP_bregx ? cursor_uleb(code) : op - DW_OP_breg0;
		bool is_known = registers_have(frame->registers, number);
		value = is_known ? frame->registers->value[number] : registers_constant(number);
		code->failed |= !is_known && !value;
		value += cursor_sleb(code);
	} else if (op == DW_OP_addr) {
		value = frame->bias + cursor_uint(code, sizeof value);
	} else if (op == DW_OP_fbreg) {
		code->failed |= !frame->frame_base;
		value = frame->frame_base + cursor_sleb(code);
	} else if (op == DW_OP_call_frame_cfa) {
		code->failed |= !frame->cfa;
		value = frame->cfa;
	} else {
		return false;
	}
	push(machine, value);
	return true;
}

static uint64_t load(struct machine *machine, uint64_t address, uint64_t size)
{
	uint64_t word = 0;
	machine->code.failed |= machine->code.failed ||
				!machine->frame->read(machine->frame->context, address, &word);
	return size < sizeof word ? word & ((UINT64_C(1) << 8 * size) - 1) : word;
}

static bool change_top(struct machine *machine, unsigned op)
{
	uint64_t top, below;
	switch (op) {
	case DW_OP_deref:
		push(machine, load(machine, pop(machine), sizeof top));
		return true;
	case DW_OP_deref_size:
		top = pop(machine);
		push(machine, load(machine, top, cursor_uint(&machine->code, 1)));
		return true;
	case DW_OP_plus_uconst:
		top = pop(machine);
		push(machine, top + cursor_uleb(&machine->code));
		return true;
	case DW_OP_neg:
	case DW_OP_not:
		push(machine, ~pop(machine) + (op == DW_OP_neg));
		return true;
	case DW_OP_drop:
		pop(machine);
		return true;
	case DW_OP_dup:
		top = pop(machine);
		push(machine, top);
		push(machine, top);
		return true;
	case DW_OP_swap:
	case DW_OP_over:
		top = pop(machine);
		below = pop(machine);
		if (op == DW_OP_over)
			push(machine, below);
		push(machine, top);
		push(machine, below);
		return true;
	default:
		return false;
	}
}

static bool combine(struct machine *machine, unsigned op)
{
	bool has_two = machine->depth >= 2;
	uint64_t a = has_two ? machine->stack[machine->depth - 2] : 0;
	uint64_t b = has_two ? machine->stack[machine->depth - 1] : 0;
	int64_t left = (int64_t)a, right = (int64_t)b;
	// clang-format off
	switch (op) {
	case DW_OP_plus:  a += b; break;
	case DW_OP_minus: a -= b; break;
	case DW_OP_mul:   a *= b; break;
	case DW_OP_div:   a = right == -1 ? -a : right ? (uint64_t)(left / right) : 0; break;
	case DW_OP_mod:   a = b ? a % b : 0; break;
	case DW_OP_and:   a &= b; break;
	case DW_OP_or:    a |= b; break;
	case DW_OP_xor:   a ^= b; break;
	case DW_OP_shl:   a <<= b % 64; break;
	case DW_OP_shr:   a >>= b % 64; break;
	case DW_OP_shra:  a = (uint64_t)(left >> b % 64); break;
	case DW_OP_eq:    a = left == right; break;
	case DW_OP_ne:    a = left != right; break;
	case DW_OP_lt:    a = left < right; break;
	case DW_OP_le:    a = left <= right; break;
	case DW_OP_gt:    a = left > right; break;
	case DW_OP_ge:    a = left >= right; break;
	default:          return false;
	}
	// clang-format on
	machine->code.failed |= !has_two || (!b && (op == DW_OP_div || op == DW_OP_mod));
	machine->depth -= has_two ? 2 : 0;
	push(machine, a);
	return true;
}

bool expression_run(struct cursor *code, const struct expression_frame *frame,
		    const uint64_t *initial, uint64_t *out)
{
	struct machine machine = { frame, *code, { initial ? *initial : 0 }, initial ? 1 : 0 };
	for (int count = 0; cursor_left(code) && !machine.code.failed; count++) {
		unsigned op = cursor_uint(&machine.code, 1);
		if (count == MOST_OPERATIONS)
			return false;
		if (!push_operand(&machine, op) && !change_top(&machine, op) &&
		    !combine(&machine, op))
			break;
		code->at = machine.code.at;
	}
	*out = pop(&machine);
	return !machine.code.failed;
}
