// Files of other tools' dumps as a source, for the reports that take them in place of a TARGET.
#pragma once
#include "cli/query/source.h"
#include "common/flags.h"

// Whether a bare argument means such a file, and not the name of a process.
bool dumps_is_meant(const char *word);
// Adds to a report's failure, if any, that one of its targets may be a mistyped file.
MUST_USE struct error *dumps_explain_miss(struct error *err, const struct selectors *targets);
// Imports them into memory. Each must have a stack.
MUST_USE struct error *dumps_open(const struct texts *paths, bool full_names, struct source **out);
