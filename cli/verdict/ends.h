// Reads the other ends of waits into subjects.
#pragma once
#include "cli/query/lookup.h"
#include "cli/query/subject.h"

// For the subjects from index `first` on. Their text belongs to `catalog`.
MUST_USE struct error *ends_load(sqlite3 *db, struct lookup *lookup, struct catalog *catalog,
				 struct subjects *subjects, size_t first);
