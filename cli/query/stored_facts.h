// Reads the facts about one process into subjects.
#pragma once
#include "cli/query/lookup.h"
#include "cli/query/query.h"
#include "cli/query/subject.h"

struct facts_request {
	struct lookup *lookup;
	struct catalog *catalog;
	const struct query *query;
	int64_t process; // Its row id.
	int64_t at_us;
	bool exited; // It did so at that moment.
	struct subjects *present; // Gets its threads at that moment, unless it is NULL.
	// Unless it is NULL, gets the moments in the query's window at which something about a
	// thread ended that had lasted this long.
	struct subjects *past;
	int64_t shortest_us;
};

MUST_USE struct error *stored_facts_load(const struct facts_request *request);
