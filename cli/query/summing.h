// Adds up the sample rows of buckets. In a long window that is nearly all of a report's time.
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

struct summing {
	sqlite3_stmt *bucket, *digest;
};

// What `AUTO(summing_clear) struct summing` runs.
static inline void summing_clear_auto(struct summing *summing)
{
	sqlite3_finalize(summing->bucket);
	sqlite3_finalize(summing->digest);
}

MUST_USE struct error *summing_prepare(sqlite3 *db, struct summing *out);
MUST_USE struct error *summing_add_bucket(struct summing *summing, int64_t bucket);
// Adds the digest that has this key, which common/store/format2/digests.sql explains. *rows is 0 if
// there is none.
MUST_USE struct error *summing_add_digest(struct summing *summing, int64_t bucket,
					  int64_t covered_us, int64_t *rows);
