#include "common/store/sql.h"
#include <assert.h>
#include <errno.h>
#include <stdarg.h>

static int errno_for(int result)
{
	switch (result & 0xff) {
	case SQLITE_FULL:
		return ENOSPC;
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
		return EBUSY;
	case SQLITE_READONLY:
	case SQLITE_PERM:
	case SQLITE_CANTOPEN:
		return EACCES;
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
		return EBADMSG;
	default:
		return EIO;
	}
}

struct error *sql_error(sqlite3 *db)
{
	return error_coded(errno_for(sqlite3_errcode(db)), "%s", sqlite3_errmsg(db));
}

struct error *sql_exec(sqlite3 *db, const char *sql)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL) ? sql_error(db) : NULL;
}

struct error *sql_prepare(sqlite3 *db, const char *sql, sqlite3_stmt **out)
{
	return sqlite3_prepare_v2(db, sql, -1, out, NULL) ? sql_error(db) : NULL;
}

void sql_vbind(sqlite3_stmt *stmt, const char *types, va_list *args)
{
	sqlite3_reset(stmt);
	for (int index = 1; *types; types++, index++) {
		if (*types == 's') {
			sqlite3_bind_text(stmt, index, va_arg(*args, const char *), -1,
					  SQLITE_STATIC);
		} else if (*types == 'f') {
			sqlite3_bind_double(stmt, index, va_arg(*args, double));
		} else if (*types == 'd') {
			sqlite3_bind_int(stmt, index, va_arg(*args, int));
		} else {
			assert(*types == 'i' || *types == 'n');
			int64_t value = va_arg(*args, int64_t);
			if (value || *types == 'i')
				sqlite3_bind_int64(stmt, index, value);
			else
				sqlite3_bind_null(stmt, index);
		}
	}
}

void sql_bind(sqlite3_stmt *stmt, const char *types, ...)
{
	va_list args;
	va_start(args, types);
	sql_vbind(stmt, types, &args);
	va_end(args);
}

struct error *sql_query(sqlite3 *db, sqlite3_stmt **out, const char *sql, const char *types, ...)
{
	struct error *err = sql_prepare(db, sql, out);
	va_list args;
	va_start(args, types);
	if (!err)
		sql_vbind(*out, types, &args);
	va_end(args);
	return err;
}

bool sql_next(sqlite3_stmt *stmt, struct error **err)
{
	int result = sqlite3_step(stmt);
	if (result == SQLITE_ROW)
		return true;
	if (result != SQLITE_DONE && !*err)
		*err = sql_error(sqlite3_db_handle(stmt));
	sqlite3_reset(stmt);
	return false;
}

struct error *sql_run(sqlite3_stmt *stmt, int64_t *first)
{
	struct error *err = NULL;
	while (sql_next(stmt, &err))
		if (first)
			*first = sqlite3_column_int64(stmt, 0);
	return err;
}

struct error *sql_integer(sqlite3 *db, const char *sql, int64_t *out)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *stmt = NULL;
	struct error *err = sql_prepare(db, sql, &stmt);
	return err ? err : sql_run(stmt, out);
}
