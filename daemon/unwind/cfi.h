// DWARF's call frame information: the programs that give a rule, and the expressions in a rule.
//
// libdw has this too, but allocates as it is told: ten bytes of a table can make it fill gigabytes.
// Here nothing is allocated, and no byte is run twice.
#pragma once
#include "daemon/arch/rule.h"
#include "daemon/elf/unwind_table.h"
#include "daemon/unwind/expression.h"

// The rule at `address`. Its expressions are offsets in `table`, of which the entry is a part.
bool cfi_rule(const struct unwind_entry *entry, struct cursor table, uint64_t address,
	      struct rule *out);
// Whether the CFA is counted from that register.
bool cfi_cfa_needs(const struct rule *rule, struct cursor table, unsigned number);

// Evaluates the expression at the cursor, starting from *initial if that is not NULL.
bool cfi_evaluate(struct cursor expression, const struct expression_frame *frame,
		  const uint64_t *initial, uint64_t *out);
