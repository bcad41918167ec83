// Reads what subjects wait for: the other ends of their waits, and the threads that hold them.
#pragma once
#include "cli/query/stored_facts.h"

// Sets the `ends` of the subjects in `request->present`. Adds, as bystanders, the recorded threads
// that they are waiting for now, and the threads that those wait for in turn.
MUST_USE struct error *other_ends_load(sqlite3 *db, const struct facts_request *request);
