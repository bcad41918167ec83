// What pmpd wants the reader to know about a process's stacks, such as a runtime's switch that is
// off.
#pragma once
#include "cli/query/source.h"
#include "cli/render/page.h"
#include "common/map.h"

// Adds each notice once, of those about `processes`, a set of ids. They are only advice, so a
// source that cannot give them is no error.
void notices_draw(struct page *page, struct source *source, struct map *processes);
// Adds a process to such a set.
void notices_want(struct map *processes, const struct process *process);
