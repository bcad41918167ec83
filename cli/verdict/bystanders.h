// The threads that a query's subjects wait for, though it did not ask about them.
#pragma once
#include "cli/query/stored_facts.h"

// Adds them to `request->present`, with those that they wait for in turn, as far as they were
// recorded. Of the request, only `lookup`, `catalog`, `query` and `present` are used.
MUST_USE struct error *bystanders_load(sqlite3 *db, const struct facts_request *request);
