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
