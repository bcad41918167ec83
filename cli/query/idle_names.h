// A pmpd that records the whole host leaves idle processes without function names until asked.
#pragma once
#include "cli/query/source.h"

// Asks it for those of the query's processes, and waits some seconds at most for them.
void idle_names_ask(const struct source *source, const struct query *query);
