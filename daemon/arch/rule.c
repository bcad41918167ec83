#include "daemon/arch/rule.h"

enum {
	WORD = 8
};

// Every machine's frame pointer leads to the caller's, with the return address above it.
struct rule rule_by_frame_pointer(void)
{
	struct rule rule = { .cfa_register = REGISTER_FP, .cfa_offset = 2 * WORD };
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		rule.kind[i] = i == REGISTER_SP ? RULE_USUAL : RULE_LOST;
	rule_set(&rule, REGISTER_PC, RULE_SAVED, -WORD);
	rule_set(&rule, REGISTER_FP, RULE_SAVED, -rule.cfa_offset);
	return rule;
}
