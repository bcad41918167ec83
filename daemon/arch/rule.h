// How to get a caller's registers from its callee's. An unwind table gives a rule for each address;
// those that hold by the calling convention are declared here.
#pragma once
#include "daemon/arch/registers.h"

enum rule_kind {
	RULE_USUAL, // SP becomes the CFA, a callee-saved register is unchanged, any other is lost.
	RULE_LOST,
	RULE_SAVED, // It is stored at the CFA plus `value`.
	RULE_OFFSET, // It is the CFA plus `value`.
	RULE_REGISTER, // It is in register `value`.
	// For these, `value` says where the unwind table has a DWARF expression.
	RULE_SAVED_EXPRESSION,
	RULE_EXPRESSION,
};

enum {
	CFA_BY_EXPRESSION = UINT8_MAX
};

struct rule {
	// The canonical frame address is what SP was before the call.
	int32_t cfa_offset; // Or the expression.
	uint8_t cfa_register; // Or CFA_BY_EXPRESSION.
	uint8_t kind[REGISTER_COUNT]; // That of REGISTER_PC gives the return address.
	int32_t value[REGISTER_COUNT];
};

static inline void rule_set(struct rule *rule, uint64_t number, enum rule_kind kind, int64_t value)
{
	if (number >= REGISTER_COUNT)
		return;
	rule->kind[number] = value == (int32_t)value ? kind : RULE_LOST;
	rule->value[number] = (int32_t)value;
}

// At a function's first instruction or at its return, but for `pushed` bytes on the stack.
struct rule rule_at_entry(uint32_t pushed);
// In a function that keeps a frame pointer. Only that and the return address can be recovered.
struct rule rule_by_frame_pointer(void);
// In the code that a signal handler returns to. It gives all the interrupted registers.
struct rule rule_past_signal(void);
