// A smaller database that answers like the original about one window and some of its threads.
#pragma once
#include "cli/query/source.h"
#include "common/store/sql.h"

// Sets *out to a database in memory, with no other processes but those that the targets wait for.
// It is read in one transaction, and built from this pmp's own schema, so nothing but rows comes
// from `source`. The query's mode does not matter. An empty window is an error.
MUST_USE struct error *extract_window(const struct source *source, const struct query *query,
				      sqlite3 **out);
