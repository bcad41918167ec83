#include "daemon/arch/rule.h"
#include <signal.h>
#include <sys/ucontext.h>

enum {
	WORD = 8
};

struct rule rule_at_entry(uint32_t pushed)
{
	struct rule rule = { .cfa_register = REGISTER_SP, .cfa_offset = (int32_t)pushed };
	rule_set(&rule, REGISTER_PC, RULE_REGISTER, REGISTER_LINK);
	return rule;
}

struct rule rule_by_frame_pointer(void)
{
	struct rule rule = { .cfa_register = REGISTER_FP, .cfa_offset = 2 * WORD };
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		rule.kind[i] = i == REGISTER_SP ? RULE_USUAL : RULE_LOST;
	rule_set(&rule, REGISTER_PC, RULE_SAVED, -WORD);
	rule_set(&rule, REGISTER_FP, RULE_SAVED, -rule.cfa_offset);
	return rule;
}

// The context has the registers in DWARF's order.
struct rule rule_past_signal(void)
{
	struct rule rule = {
		.cfa_register = REGISTER_SP,
		.cfa_offset = sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext.regs),
	};
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		rule_set(&rule, i, RULE_SAVED, (int64_t)i * WORD);
	return rule;
}
