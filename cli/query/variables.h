// Which variables of a loop change, and which never do.
#pragma once
#include "cli/query/source.h"
#include "cli/query/subject.h"

// Appends those of the frame at `index` of a stack that the subject had throughout `window`.
MUST_USE struct error *variables_load(const struct source *local, struct catalog *catalog,
				      const struct subject *subject, const struct stack *stack,
				      size_t index, struct window window, struct variables *out);
// How pmpd tells that frame from the others at its depth: "12/40/" if it was inlined at line 40 of
// a function that was inlined at line 12, and "" if it was not. The caller frees it.
char *variables_inlined_at(const struct stack *stack, size_t index);
