#include "common/store/references.h"
#include "common/store/store.h"
#include "common/text.h"
#include <pthread.h>

// A row for each table, in the order that the header promises: by the longest way to it from one
// that nothing has to precede. The last column is an enum table_role.
static const char select_tables[] =
	"WITH RECURSIVE"
	" link AS (SELECT name AS source, \"table\" AS target, on_delete = 'CASCADE' AS is_owner"
	"  FROM sqlite_schema, pragma_foreign_key_list(name)),"
	" known AS (SELECT name, CASE WHEN name IN (SELECT target FROM link) THEN 2"
	"  WHEN name IN (SELECT source FROM link WHERE target IN ('thread', 'process')"
	"   AND NOT is_owner) THEN 1 WHEN name IN (SELECT source FROM link) THEN 3 ELSE 0 END"
	"  AS role FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'),"
	" edge AS (SELECT iif(role = 3 AND is_owner, target, source) AS earlier,"
	"  iif(role = 3 AND is_owner, source, target) AS later"
	"  FROM link JOIN known ON name = source),"
	" way(name, length) AS (SELECT name, 0 FROM known"
	"  UNION SELECT later, length + 1 FROM way JOIN edge ON earlier = name)"
	"SELECT name, role FROM known JOIN way USING (name) GROUP BY name"
	" ORDER BY max(length), name";

static const char select_key[] =
	"SELECT group_concat(name), max(iif(pk = 1, name, NULL)), max(iif(pk = 2, name, NULL))"
	" FROM (SELECT name, pk FROM pragma_table_info(?) WHERE pk ORDER BY pk)";

static const char select_columns[] =
	"SELECT name, cid, \"table\", on_delete = 'CASCADE', type = 'TEXT'"
	" FROM pragma_table_info(?1)"
	" LEFT JOIN pragma_foreign_key_list(?1) ON \"from\" = name ORDER BY cid";

static struct stored_tables tables;

static struct error *describe(sqlite3 *db, struct stored_table *table)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *key = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = sql_query(db, &key, select_key, "s", table->name);
	while (!err && sql_next(key, &err)) {
		table->key = xstrdup(sql_text(key, 0));
		table->first_key = xstrdup(sql_text(key, 1));
		table->second_key = xstrdup(sql_text(key, 2));
	}
	err = err ? err : sql_query(db, &row, select_columns, "s", table->name);
	while (!err && sql_next(row, &err)) {
		const char *column = xstrdup(sql_text(row, 0));
		PUSH(&table->columns, column);
		FOR_EACH(to, &tables)
			if (text_equal(to->name, sql_text(row, 2)))
				PUSH(&table->references,
				     { column, sqlite3_column_int(row, 1), to,
				       sqlite3_column_int(row, 3), sqlite3_column_int(row, 4) });
	}
	return err;
}

static void load_tables(void)
{
	AUTO(store_close) sqlite3 *db = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = store_open_memory(&db);
	err = err ? err : sql_prepare(db, select_tables, &row);
	while (!err && sql_next(row, &err))
		PUSH(&tables, { xstrdup(sql_text(row, 0)), sqlite3_column_int(row, 1) });
	FOR_EACH(table, &tables)
		err = err ? err : describe(db, table);
	// It depends on no input, and a sweep that knew only some references would delete too much.
	if (err)
		abort();
}

const struct stored_tables *references_tables(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, load_tables);
	return &tables;
}

bool references_has_column(const struct stored_table *table, const char *column)
{
	FOR_EACH(name, &table->columns)
		if (text_equal(*name, column))
			return true;
	return false;
}

const struct reference *references_find(const struct stored_table *from, const char *to)
{
	FOR_EACH(reference, &from->references)
		if (text_equal(reference->to->name, to))
			return reference;
	return NULL;
}

// A large query reads millions, so this avoids strtoll.
bool references_next_id(const char **text, int64_t *out)
{
	const char *at = *text;
	uint64_t id = 0;
	while (at && *at && (*at < '0' || *at > '9'))
		at++;
	if (!at || !*at)
		return false;
	for (; *at >= '0' && *at <= '9'; at++)
		id = id * 10 + (*at - '0');
	*text = at;
	*out = (int64_t)id;
	return true;
}
