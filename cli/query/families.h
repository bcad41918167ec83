// Which recorded processes a query's targets mean: those that match, and their descendants.
#pragma once
#include "cli/query/query.h"
#include "common/map.h"
#include "common/store/sql.h"

// Set the first two, and leave the rest zero. It remembers its answers.
struct families {
	sqlite3 *db;
	const struct query *query;
	sqlite3_stmt *process, *parents;
	struct map known;
};

// `process` is a row id. A failure sets *err.
bool families_include(struct families *families, int64_t process, struct error **err);
// Also what `AUTO(families_clear) struct families` runs.
void families_clear_auto(struct families *families);
