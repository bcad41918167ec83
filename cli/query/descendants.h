// The recorded processes that descend from a query's targets.
#pragma once
#include "cli/query/source.h"

// Adds to `out` the targets, and the PID of each descendant that was alive at the window's end.
// Only a database file knows of descendants.
MUST_USE struct error *descendants_select(const struct source *source, const struct query *query,
					  struct selectors *out);
