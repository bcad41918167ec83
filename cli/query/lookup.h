// Rows of the database, by id, as objects of a catalog. Each is read once.
//
// Rows that are missing give stand-ins such as [lost], and so do failures, of which the first is
// kept for lookup_finish. The results are never NULL, and live as long as the catalog.
#pragma once
#include "cli/query/catalog.h"
#include "cli/query/window.h"
#include "common/store/fact_reader.h"
#include "common/store/sql.h"

struct lookup;

// Starts a read transaction, unless one is open, so that all that is read from `db` until
// lookup_free agrees. Free it before writing to a pager, because it keeps the log from shrinking.
MUST_USE struct error *lookup_new(sqlite3 *db, struct catalog *catalog, struct lookup **out);
void lookup_free(struct lookup *lookup); // Accepts NULL.
DEFINE_AUTO(struct lookup *, lookup_free)

// From here on, a process's command is the title that it had at this time, and not its first.
void lookup_titles_at(struct lookup *lookup, int64_t at_us);

const struct stack *lookup_stack(struct lookup *lookup, int64_t id);
const struct state *lookup_state(struct lookup *lookup, int64_t id);
const struct thread *lookup_thread(struct lookup *lookup, int64_t id);
const struct process *lookup_process(struct lookup *lookup, int64_t id);

// For queries that are made of each of a host's processes. Each is prepared once, and stays the
// lookup's. `sql` is a static string.
MUST_USE struct error *lookup_prepare(struct lookup *lookup, const char *sql, sqlite3_stmt **out);
MUST_USE struct error *lookup_fact_reader(struct lookup *lookup, struct fact_reader **out);

// A time or a count that is safe to add and subtract. A database from elsewhere may hold any
// number.
static inline int64_t column_bounded(sqlite3_stmt *row, int index)
{
	return MAX(0, MIN(sqlite3_column_int64(row, index), WINDOW_ALL.until_us));
}

// The frames at one address, innermost first. All but the last were inlined.
struct location {
	size_t count; // At least 1.
	const struct frame *frames[];
};

const struct location *lookup_location(struct lookup *lookup, int64_t id);

// Returns `err` if that is set, and otherwise the first failure of the lookups so far. Nothing
// that was read may be used before this has passed: see store_check_read().
MUST_USE struct error *lookup_finish(struct lookup *lookup, struct error *err);
