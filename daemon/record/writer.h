// A connection that shares the database with other pmpd, and survives the loss of its files.
//
// The first failure in a transaction is kept, makes the calls after it do nothing, and is returned
// by writer_commit(). So code between begin and commit needs no checks.
#pragma once
#include "common/store/locks.h"
#include "common/store/store.h"

struct writer;

MUST_USE struct error *writer_open(const char *path, struct writer **out);
void writer_close(struct writer *writer); // Accepts NULL.
DEFINE_AUTO(struct writer *, writer_close)

// Opens the path again if its files were moved, deleted or emptied. Then it tells the user, and
// sets *replaced: rows that were written before may be gone.
MUST_USE struct error *writer_follow_path(struct writer *writer, bool *replaced);

// Every begin needs a commit, which rolls back instead if anything failed.
void writer_begin(struct writer *writer);
MUST_USE struct error *writer_commit(struct writer *writer);

// Runs `sql`, and returns the first column of its last row, or 0. `types` is as in sql_bind().
// Statements are kept for the next time, so their text must not contain values.
int64_t writer_run(struct writer *writer, const char *sql, const char *types, ...);
// The same, but returns the number of rows changed.
int64_t writer_change(struct writer *writer, const char *sql, const char *types, ...);
// The id that `select` finds, unless that is NULL, or else that of the row that `insert` adds. Both
// get the same values, and may use fewer.
int64_t writer_insert(struct writer *writer, const char *select, const char *insert,
		      const char *types, ...);
// The same, for reading rows with writer_next() until it returns false.
sqlite3_stmt *writer_query(struct writer *writer, const char *sql, const char *types, ...);
bool writer_next(struct writer *writer, sqlite3_stmt *rows);

// Changes whenever rows that were seen earlier may be gone.
uint64_t writer_epoch(const struct writer *writer);
void writer_rows_removed(struct writer *writer);

// While a reader holds on to old data the log can only grow. Past this size, transactions fail
// for some seconds, and then the reader's data is overwritten.
void writer_limit_log(struct writer *writer, int64_t max_bytes);
// Moves the log into the main file and empties it, if no reader is in the way.
void writer_checkpoint(struct writer *writer);
void writer_empty_cache(struct writer *writer);
// The size of the main file, and of that with its log.
int64_t writer_file_bytes(const struct writer *writer);
int64_t writer_disk_bytes(const struct writer *writer);
// The most that one of this writer's transactions has added to the log.
int64_t writer_largest_write_bytes(const struct writer *writer);

struct locks *writer_locks(const struct writer *writer); // Any thread may use them.
