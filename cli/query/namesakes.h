// Tells apart functions that have the same name, for the reports that know a function by text.
#pragma once
#include "cli/query/catalog.h"

// Sets the `label` and `short_file` of the catalog's functions. With `other`, which may be NULL,
// sets those of both, so that they agree on a function even if its build was in another folder.
void namesakes_label(struct catalog *catalog, struct catalog *other);
