// Adds up the sample rows of buckets. In a long window that is nearly all of a report's time, so a
// second thread can take every other bucket.
//
// A long window has hundreds of thousands of rows but far fewer distinct ones. Its cost is in cache
// misses, so unlike a map the table of sums keeps its entries in one array, and a row costs one
// miss.
#pragma once
#include "cli/query/profile.h"
#include "common/store/sql.h"

struct sum {
	int64_t thread, stack, state; // A thread of 0 marks a free entry.
	struct amount amount;
};

// All zero is empty. Release it with free(entries).
struct sums {
	struct sum *entries;
	size_t count, capacity;
};

// Adds to `sums` through the connection `db`, for as long as that is open. One for each connection.
void summing_attach(sqlite3 *db, struct sums *sums);
MUST_USE struct error *summing_prepare(sqlite3 *db, sqlite3_stmt **out);
MUST_USE struct error *summing_add_bucket(sqlite3_stmt *stmt, int64_t bucket);

struct helper;

// Starts on a share of the buckets that lie wholly in `window`. NULL if that would not pay, or if
// the file cannot be opened again.
struct helper *helper_start(sqlite3 *db, struct window window);
// Whether the caller may leave this bucket to it. Accepts NULL.
bool helper_takes(struct helper *helper, int64_t bucket, struct window extent);
// Adds those buckets to `sums`, which `stmt` adds to as well, and frees it. Accepts NULL.
MUST_USE struct error *helper_finish(struct helper *helper, sqlite3_stmt *stmt, struct sums *sums);
