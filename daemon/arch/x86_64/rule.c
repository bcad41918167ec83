#include "daemon/arch/rule.h"
#include <sys/ucontext.h>

enum {
	WORD = 8
};

struct rule rule_at_entry(uint32_t pushed)
{
	struct rule rule = { .cfa_register = REGISTER_SP, .cfa_offset = (int32_t)(pushed + WORD) };
	rule_set(&rule, REGISTER_PC, RULE_SAVED, -WORD);
	return rule;
}

struct rule rule_past_signal(void)
{
	static const int slots[REGISTER_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
		REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
	};
	struct rule rule = { .cfa_register = REGISTER_SP,
			     .cfa_offset = offsetof(ucontext_t, uc_mcontext.gregs) };
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		rule_set(&rule, i, RULE_SAVED, (int64_t)slots[i] * WORD);
	return rule;
}
