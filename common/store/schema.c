#include "common/store/schema.h"
#include "common/alloc.h"

extern const char format1_sql[], digests_sql[], durations_sql[], facts_sql[], pidfiles_sql[],
	states_sql[], targets_sql[], tasks_sql[], terminals_sql[], variables_sql[], views_sql[];

static const struct {
	int format;
	const char *sql;
} scripts[] = {
	{ 1, format1_sql },   { 2, digests_sql },   { 2, durations_sql }, { 2, facts_sql },
	{ 2, pidfiles_sql },  { 2, states_sql },    { 2, targets_sql },   { 2, tasks_sql },
	{ 2, terminals_sql }, { 2, variables_sql },
};

struct error *schema_upgrade(sqlite3 *db, int64_t version)
{
	// Otherwise sqlite refuses to rename a table while a view lacks the one that it replaces.
	struct error *err = sql_exec(db, "PRAGMA legacy_alter_table = ON");
	for (size_t i = 0; i < ARRAY_SIZE(scripts) && !err; i++)
		if (scripts[i].format > version)
			err = sql_exec(db, scripts[i].sql);
	return err ? err : sql_exec(db, views_sql);
}

// Runs the SQL that `query` yields, with `text` for its parameter.
static struct error *exec_result(sqlite3 *db, const char *query, const char *text)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(free) char *sql = NULL;
	struct error *err = sql_query(db, &row, query, "s", text);
	if (!err && sql_next(row, &err))
		sql = xstrdup(sql_text(row, 0));
	sqlite3_reset(row);
	return sql ? sql_exec(db, sql) : err;
}

struct error *schema_overlay(sqlite3 *db, int64_t version)
{
	// The temporary database's version says which state of the file it was made from.
	int64_t current = 0, made_from = 0;
	struct error *err = sql_integer(db, "PRAGMA data_version", &current);
	err = err ? err : sql_integer(db, "PRAGMA temp.user_version", &made_from);
	if (err || made_from == current)
		return err;
	err = exec_result(
		db,
		"SELECT group_concat('DROP TABLE temp.' || name, ';') FROM temp.sqlite_schema"
		" WHERE type = 'table' AND name NOT LIKE ?",
		"sqlite%");
	// Only beyond these 64 MB do the tables need a folder for temporary files.
	err = err ? err : sql_exec(db, "PRAGMA temp.cache_size = -65536");
	for (size_t i = 0; i < ARRAY_SIZE(scripts) && !err; i++)
		if (scripts[i].format > version)
			err = exec_result(db,
					  "SELECT replace(replace(?, 'DROP TABLE', '--'),"
					  " 'CREATE TABLE', 'CREATE TEMP TABLE')",
					  scripts[i].sql);
	AUTO(free) char *mark = xasprintf("PRAGMA temp.user_version = %d", (int)current);
	return err ? err : sql_exec(db, mark);
}
