// What is known of a process that was not watched, but imported from other tools' dumps.
#pragma once
#include "cli/query/subject.h"
#include "common/store/sql.h"

struct profile;

// As of `at_us`.
MUST_USE struct error *dumped_load(sqlite3 *db, int64_t process, int64_t at_us, struct dumped *out);
// Sets what a profile says about dumps, before it is filled.
MUST_USE struct error *dumped_describe(sqlite3 *db, struct profile *profile);
