// Prepared statements with errors as values.
#pragma once
#include "common/error.h"
#include <sqlite3.h>

DEFINE_AUTO(sqlite3_stmt *, sqlite3_finalize)

// The connection's last failure. Its code is ENOSPC, EBUSY, EACCES, EBADMSG (corrupt) or EIO.
RETURNS_ERROR struct error *sql_error(sqlite3 *db);
// Runs statements that have no parameters, and discards their rows.
MUST_USE struct error *sql_exec(sqlite3 *db, const char *sql);
MUST_USE struct error *sql_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **out);
// Resets `stmt` and binds a value for each letter of `types`: i is int64_t, n is int64_t with 0
// for NULL, d is int, f is double, and s is a string or NULL that must outlive the steps.
void sql_bind(sqlite3_stmt *stmt, const char *types, ...);
void sql_vbind(sqlite3_stmt *stmt, const char *types, va_list *args);
// Prepares and binds.
MUST_USE struct error *sql_query(sqlite3 *db, sqlite3_stmt **out, const char *sql,
				 const char *types, ...);
// True while there is a row. At the end it resets `stmt`, and on failure it also sets *err.
bool sql_next(sqlite3_stmt *stmt, struct error **err);
// Steps to the end. *first, if given, gets the first column of the last row, if there is one.
MUST_USE struct error *sql_run(sqlite3_stmt *stmt, int64_t *first);
// Prepares and runs a statement that yields one integer.
MUST_USE struct error *sql_integer(sqlite3 *db, const char *sql, int64_t *out);

static inline const char *sql_text(sqlite3_stmt *stmt, int column)
{
	return (const char *)sqlite3_column_text(stmt, column);
}
