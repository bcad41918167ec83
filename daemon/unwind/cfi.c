#include "daemon/unwind/cfi.h"
#include <dwarf.h>

enum {
	OPERAND_MASK = 0x3f, // Three operations have theirs in the opcode.
	MOST_REMEMBERED = 16,
};

struct state {
	const struct unwind_entry *entry;
	const uint8_t *table;
	uint64_t address; // That the rule has got to.
	struct rule rule, initial, remembered[MOST_REMEMBERED];
	size_t depth;
};

// Steps over an expression, and returns where it is.
static int32_t take_expression(const struct state *state, struct cursor *program)
{
	int32_t offset = (int32_t)(program->at - state->table);
	cursor_take(program, cursor_uleb(program));
	return offset;
}

static int64_t take_offset(const struct state *state, struct cursor *program, bool is_signed)
{
	uint64_t factored = is_signed ? (uint64_t)cursor_sleb(program) : cursor_uleb(program);
	return (int64_t)(factored * (uint64_t)state->entry->data_factor);
}

// Runs an operation whose first operand is register `number`.
static bool run_on_register(struct state *state, unsigned op, uint64_t number,
			    struct cursor *program)
{
	struct rule *rule = &state->rule;
	switch (op) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule_set(rule, number, RULE_SAVED,
			 take_offset(state, program, op == DW_CFA_offset_extended_sf));
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		rule_set(rule, number, RULE_OFFSET,
			 take_offset(state, program, op == DW_CFA_val_offset_sf));
		return true;
	case DW_CFA_restore_extended:
		if (number < REGISTER_COUNT)
			rule_set(rule, number, state->initial.kind[number],
				 state->initial.value[number]);
		return true;
	case DW_CFA_undefined:
		rule_set(rule, number, RULE_LOST, 0);
		return true;
	case DW_CFA_same_value:
	case DW_CFA_register:
		rule_set(rule, number, RULE_REGISTER,
			 (int64_t)(op == DW_CFA_register ? cursor_uleb(program) : number));
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		rule_set(rule, number,
			 op == DW_CFA_expression ? RULE_SAVED_EXPRESSION : RULE_EXPRESSION,
			 take_expression(state, program));
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_sf:
		rule->cfa_offset = op == DW_CFA_def_cfa
					   ? (int32_t)cursor_uleb(program)
					   : (int32_t)take_offset(state, program, true);
		__attribute__((fallthrough));
	case DW_CFA_def_cfa_register:
		rule->cfa_register = number < REGISTER_COUNT ? number : REGISTER_COUNT;
		return true;
	default:
		return false;
	}
}

static bool run_operation(struct state *state, struct cursor *program)
{
	unsigned op = cursor_uint(program, 1), operand = op & OPERAND_MASK;
	switch (op > OPERAND_MASK ? op - operand : op) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: // Every return address is stripped, signed or not.
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(program);
		return true;
	case DW_CFA_advance_loc:
		state->address += operand * state->entry->code_factor;
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		state->address += cursor_uint(program, 1U << (op - DW_CFA_advance_loc1)) *
				  state->entry->code_factor;
		return true;
	case DW_CFA_offset:
		return run_on_register(state, DW_CFA_offset_extended, operand, program);
	case DW_CFA_restore:
		return run_on_register(state, DW_CFA_restore_extended, operand, program);
	case DW_CFA_remember_state:
		if (state->depth == MOST_REMEMBERED)
			return false;
		state->remembered[state->depth++] = state->rule;
		return true;
	case DW_CFA_restore_state:
		if (!state->depth)
			return false;
		state->rule = state->remembered[--state->depth];
		return true;
	case DW_CFA_def_cfa_offset:
		state->rule.cfa_offset = (int32_t)cursor_uleb(program);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		state->rule.cfa_offset = (int32_t)take_offset(state, program, true);
		return true;
	case DW_CFA_def_cfa_expression:
		state->rule.cfa_register = CFA_BY_EXPRESSION;
		state->rule.cfa_offset = take_expression(state, program);
		return true;
	default:
		return run_on_register(state, op, cursor_uleb(program), program);
	}
}

static bool run(struct state *state, struct cursor program, uint64_t address)
{
	while (cursor_left(&program) && state->address <= address)
		if (!run_operation(state, &program))
			return false;
	return !program.failed;
}

bool cfi_rule(const struct unwind_entry *entry, struct cursor table, uint64_t address,
	      struct rule *out)
{
	struct state state = { entry, table.at, entry->start, { .cfa_register = REGISTER_COUNT } };
	uint64_t link = entry->return_register;
	if (link >= REGISTER_COUNT || !run(&state, entry->initial, address))
		return false;
	state.initial = state.rule;
	if (!run(&state, entry->program, address))
		return false;
	*out = state.rule;
	if (link != REGISTER_PC && out->kind[link] == RULE_USUAL)
		rule_set(out, REGISTER_PC, RULE_REGISTER, (int64_t)link);
	else
		rule_set(out, REGISTER_PC, out->kind[link], out->value[link]);
	return true;
}

bool cfi_cfa_needs(const struct rule *rule, struct cursor table, unsigned number)
{
	if (rule->cfa_register != CFA_BY_EXPRESSION)
		return rule->cfa_register == number;
	struct cursor expression = cursor_from(table, rule->cfa_offset);
	cursor_uleb(&expression);
	return cursor_uint(&expression, 1) == DW_OP_breg0 + number;
}

bool cfi_evaluate(struct cursor expression, const struct expression_frame *frame,
		  const uint64_t *initial, uint64_t *out)
{
	struct cursor code = cursor_split(&expression, cursor_uleb(&expression));
	return expression_run(&code, frame, initial, out) && !cursor_left(&code);
}
