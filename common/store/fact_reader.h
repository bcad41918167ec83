// Reads one set of facts from its tables.
#pragma once
#include "common/facts.h"
#include "common/store/sql.h"

// The caller fills in the first three, and leaves the rest zero.
struct fact_reader {
	// These turn a row's id into the program's own form of it, which the facts then borrow.
	const struct stack *(*stack)(void *context, int64_t id);
	const struct state *(*state)(void *context, int64_t id);
	void *context;
	sqlite3_stmt *calls, *wait, *awake, *homes, *retry, *stream;
};

MUST_USE struct error *fact_reader_open(struct fact_reader *reader, sqlite3 *db);
void fact_reader_close(struct fact_reader *reader);
// Adds the facts that began by `at_us` to `out`, with `offset_us` added to their times. Returns the
// run that found them, or 0 if the set is empty. On failure it sets *err, as sql_next() does.
int64_t fact_reader_read(struct fact_reader *reader, int64_t thread, int64_t end_us, int64_t at_us,
			 int64_t offset_us, struct facts *out, struct error **err);
