// What the same programs did before a profile's window, to tell what is unusual in it.
#pragma once
#include "cli/query/profile.h"

// The last hour that was recorded before `now`: in the query's `history` if it has one, and
// otherwise in `source`. It is only advice, so it is NULL if there is too little or it cannot be
// read.
struct profile *past_load(struct source *source, const struct profile *now);

// A PID does not outlast a restart. If `now` was chosen by one, its processes' names can stand in:
// they become the targets of `query`, which the caller then clears.
bool past_needs_names(const struct profile *now);
MUST_USE struct error *past_select_names(const struct profile *now, struct query *query);
