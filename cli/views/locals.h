// A stack with the values of its variables.
#pragma once
#include "cli/query/snapshot.h"
#include "cli/render/document.h"
#include "cli/render/page.h"

// Equal for stacks that are drawn with the same values, and 0 if it is drawn with none.
uint64_t locals_hash(struct stack_locals of);
void locals_draw_stack(struct stack_locals of, struct page *page);
// As document_stack(). If there are any `locals`, each frame has its own.
json_object *locals_stack_json(struct stack_locals of);
// Says what it takes, if variables were asked for and no stack is drawn with any.
void locals_draw_advice(const struct snapshot *snapshot, struct page *page);
