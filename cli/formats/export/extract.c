// Tables are copied in the order of references_tables(). Copying a row marks the rows that it
// refers to, and those tables come later.
#include "cli/formats/export/extract.h"
#include "cli/query/cmdline_shown.h"
#include "cli/query/local.h"
#include "cli/query/lookup.h"
#include "cli/query/watches.h"
#include "common/hash.h"
#include "common/map.h"
#include "common/store/references.h"
#include "common/store/store.h"
#include "common/text.h"

// In the SQL here, ?1 and ?2 are the window. Its functions are defined below.
#define WANTED "(wanted_thread(thread) AND wanted_stack(stack))"
#define HEARTBEAT "(SELECT alive_us FROM run WHERE id = run)"
#define IN_WINDOW                                                                                  \
	"start_us < ?2 AND max(ifnull(nullif(end_us, 0), " HEARTBEAT "), start_us + 1) > ?1"
#define IN_BUCKETS                                                                                 \
	"bucket IN (SELECT id FROM bucket WHERE start_us < ?2 AND start_us + max(length_us, 1) > " \
	"?1)"
#define OF_HOLDER "marked('holder', (SELECT process FROM thread WHERE id = thread))"

// `pmp stuck` follows a wait into the process that causes it, so the state of those is kept too.
static const char select_holders[] =
	"WITH RECURSIVE waiter(id) AS (SELECT id FROM process WHERE marked('target', id)"
	" UNION SELECT holder.id FROM waiter JOIN thread ON process = waiter.id"
	"  JOIN other_end ON other_end.thread = thread.id JOIN process holder ON pid = holder_pid"
	"  WHERE start_us < ?2 AND coalesce(end_us, ?2) > ?1)"
	" SELECT id FROM waiter WHERE NOT marked('target', id)";

// Where a table needs more than its references say: --focus chooses among profiles' stacks, a
// digest is of everything, and these times are not periods.
static const struct {
	const char *table, *where;
} conditions[] = {
	{ "sample", WANTED },
	{ "span", WANTED },
	{ "digest", "0" },
	{ "latest", "thread IN (SELECT id FROM thread WHERE exited_us IS NULL OR exited_us >= ?1)"
		    " AND (" WANTED " OR " OF_HOLDER ")" },
	{ "title", "at_us < ?2" },
	{ "target",
	  "at_us <= ?2 AND name IN (SELECT target.name FROM target JOIN process USING (pid)"
	  " WHERE marked('target', id))" },
	// What is usual comes from before the window, and the copy should give the same verdicts.
	{ "duration", "day_us < ?2 AND program IN (SELECT name FROM process"
		      " WHERE marked('target', id) OR marked('holder', id))" },
};

// Nothing in the copy may claim a time outside the window.
static const char *const trims[] = {
	"UPDATE sample SET n = n * part, wall_us = round(wall_us * part),"
	" cpu_us = round(cpu_us * part) FROM (SELECT id,"
	"  1.0 * (min(start_us + length_us, ?2) - max(start_us, ?1)) / length_us AS part FROM "
	"bucket)"
	" WHERE bucket = id AND part < 1",
	"UPDATE bucket SET start_us = max(start_us, ?1),"
	" length_us = min(start_us + length_us, ?2) - max(start_us, ?1)",
	"UPDATE OR IGNORE span SET start_us = max(start_us, ?1), end_us = min(end_us, ?2)",
	"UPDATE OR IGNORE watch SET start_us = max(start_us, ?1), end_us = min(end_us, ?2)",
	"UPDATE run SET alive_us = ?2, ended = 1 WHERE alive_us > ?2",
	"UPDATE duration SET last_us = ?2 WHERE last_us > ?2",
	"UPDATE thread SET exited_us = NULL WHERE exited_us > ?2",
	"UPDATE process SET exited_us = NULL WHERE exited_us > ?2",
	// Where the newest capture came later, the stack that the thread was last seen in stands
	// in. A live recording may have grown by a heartbeat since the window was chosen.
	"UPDATE latest SET stack = last.stack, state = last.state, at_us = last.at_us"
	" FROM (SELECT *, row_number() OVER (PARTITION BY thread ORDER BY at_us DESC, wall_us DESC)"
	"  AS place FROM (SELECT thread, stack, state, start_us + length_us AS at_us, wall_us"
	"   FROM sample JOIN bucket ON bucket.id = bucket"
	"   WHERE state NOT IN (SELECT id FROM state WHERE queued != '')"
	"   UNION ALL SELECT thread, stack, state, coalesce(end_us, " HEARTBEAT
	"), 1e18 FROM span))"
	" AS last WHERE last.thread = latest.thread AND place = 1 AND latest.at_us > ?2 + 2000000",
	"DELETE FROM latest WHERE at_us > ?2 + 2000000",
	// No value in a command line leaves the host, even in a page that was freed.
	"PRAGMA secure_delete = ON",
	"UPDATE process SET command = shown(command)",
	"UPDATE title SET text = shown(text)",
	"INSERT INTO setting VALUES('since_us', ?1), ('until_us', ?2)",
};

struct extract {
	sqlite3 *source, *copy;
	const struct query *query;
	struct lookup *lookup;
	struct map marks;
};

// Returns whether the row was marked before.
static bool mark(struct extract *extract, const char *table, int64_t id, bool set)
{
	uint64_t key[] = { hash_text(0, table), id };
	bool known = MAP_FIND(&extract->marks, key);
	if (set && !known)
		MAP_ADD(&extract->marks, key, bool);
	return known;
}

static void sql_marked(sqlite3_context *context, int count, sqlite3_value **values)
{
	const char *table = (const char *)sqlite3_value_text(values[0]);
	sqlite3_result_int(context, mark(sqlite3_user_data(context), table,
					 sqlite3_value_int64(values[1]), false));
}

static void sql_wanted_thread(sqlite3_context *context, int count, sqlite3_value **values)
{
	struct extract *extract = sqlite3_user_data(context);
	const struct thread *thread =
		lookup_thread(extract->lookup, sqlite3_value_int64(values[0]));
	sqlite3_result_int(context, mark(extract, "target", thread->process->id, false) &&
					    query_wants_thread(extract->query, thread));
}

static void sql_wanted_stack(sqlite3_context *context, int count, sqlite3_value **values)
{
	struct extract *extract = sqlite3_user_data(context);
	int64_t id = sqlite3_value_int64(values[0]);
	bool wanted = !extract->query->focus || mark(extract, "focus", id, false) ||
		      query_wants_stack(extract->query, lookup_stack(extract->lookup, id));
	mark(extract, "focus", id, wanted && extract->query->focus);
	sqlite3_result_int(context, wanted);
}

// With NULL it takes them away again.
static void define_functions(sqlite3 *db, struct extract *extract)
{
	static const struct {
		const char *name;
		int arguments;
		void (*call)(sqlite3_context *, int, sqlite3_value **);
	} functions[] = {
		{ "marked", 2, sql_marked },

		{ "wanted_thread", 1, sql_wanted_thread },
		{ "wanted_stack", 1, sql_wanted_stack },
	};
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		sqlite3_create_function(db, functions[i].name, functions[i].arguments,
					SQLITE_UTF8 | SQLITE_DIRECTONLY, extract,
					extract ? functions[i].call : NULL, NULL, NULL);
}

static void append_condition(sqlite3_str *sql, const struct stored_table *table)
{
	sqlite3_str_appendall(sql, " WHERE 1");
	if (table->role == ROLE_REFERENT)
		sqlite3_str_appendf(sql, " AND marked('%s', id)", table->name);
	FOR_EACH(reference, &table->references)
		if (table->role == ROLE_PART && reference->is_owner)
			sqlite3_str_appendf(sql, " AND marked('%s', %s)", reference->to->name,
					    reference->column);
	if (references_find(table, "bucket"))
		sqlite3_str_appendall(sql, " AND " IN_BUCKETS);
	if (references_has_column(table, "end_us"))
		sqlite3_str_appendall(sql, " AND " IN_WINDOW);
	for (size_t i = 0; i < ARRAY_SIZE(conditions); i++) {
		if (text_equal(conditions[i].table, table->name)) {
			sqlite3_str_appendf(sql, " AND %s", conditions[i].where);
			return;
		}
	}
	if (table->role == ROLE_HISTORY)
		sqlite3_str_appendall(
			sql,
			references_has_column(table, "thread")
				? " AND (wanted_thread(thread) OR " OF_HOLDER ")"
				: " AND (marked('target', process) OR marked('holder', process))");
}

static struct error *copy_table(struct extract *extract, const struct stored_table *table)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *insert = NULL;
	sqlite3_str *from = sqlite3_str_new(NULL), *to = sqlite3_str_new(NULL);
	sqlite3_str_appendf(from, "SELECT %s", table->columns.items[0]);
	sqlite3_str_appendf(to, "INSERT INTO %s VALUES(?", table->name);
	for (size_t i = 1; i < table->columns.count; i++) {
		sqlite3_str_appendf(from, ", %s", table->columns.items[i]);
		sqlite3_str_appendall(to, ", ?");
	}
	sqlite3_str_appendf(from, " FROM %s", table->name);
	append_condition(from, table);
	sqlite3_str_appendall(to, ")");
	struct window window = extract->query->window;
	struct error *err = sql_query(extract->source, &row, sqlite3_str_value(from), "ii",
				      window.since_us, window.until_us);
	err = err ? err : sql_prepare(extract->copy, sqlite3_str_value(to), &insert);
	sqlite3_free(sqlite3_str_finish(from));
	sqlite3_free(sqlite3_str_finish(to));

	while (!err && sql_next(row, &err)) {
		for (int i = 0; i < sqlite3_column_count(row); i++)
			sqlite3_bind_value(insert, i + 1, sqlite3_column_value(row, i));
		FOR_EACH(reference, &table->references) {
			const char *ids = sql_text(row, reference->position);
			for (int64_t id; references_next_id(&ids, &id);)
				mark(extract, reference->to->name, id, true);
		}
		err = sql_run(insert, NULL);
	}
	return lookup_finish(extract->lookup, err);
}

static void sql_shown(sqlite3_context *context, int count, sqlite3_value **values)
{
	sqlite3_result_text(context, cmdline_shown((const char *)sqlite3_value_text(*values)), -1,
			    free);
}

static struct error *fill_copy(struct extract *extract)
{
	struct window window = extract->query->window;
	AUTO(watches_clear) struct watches watches = { 0 };
	struct error *err = watches_load(extract->source, extract->query, window, &watches);
	FOR_EACH(watch, &watches)
		mark(extract, "target", watch->process, true);

	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	err = err ? err
		  : sql_query(extract->source, &row, select_holders, "ii", window.since_us,
			      window.until_us);
	while (!err && sql_next(row, &err))
		mark(extract, "holder", sqlite3_column_int64(row, 0), true);

	FOR_EACH(table, references_tables())
		if (!err && table->role != ROLE_NONE)
			err = copy_table(extract, table);

	sqlite3_create_function(extract->copy, "shown", 1, SQLITE_UTF8, NULL, sql_shown, NULL,
				NULL);
	for (size_t i = 0; i < ARRAY_SIZE(trims) && !err; i++) {
		AUTO(sqlite3_finalize) sqlite3_stmt *update = NULL;
		err = sql_query(extract->copy, &update, trims[i], "ii", window.since_us,
				window.until_us);
		err = err ? err : sql_run(update, NULL);
	}

	int64_t copied = 0;
	err = err ? err : sql_integer(extract->copy, "SELECT count(*) FROM watch", &copied);
	if (err || copied)
		return err;
	return error_remedy(error_new("nothing was sampled in this window"),
			    "`pmp status` shows what was.");
}

struct error *extract_window(const struct source *local, const struct query *query, sqlite3 **out)
{
	sqlite3 *source = local_db(local);
	if (!source)
		return error_usage("--format sqlite needs a database file");

	AUTO(catalog_free) struct catalog *catalog = catalog_new(query->rules, query->full_names);
	AUTO(store_close) sqlite3 *copy = NULL;
	struct error *err = store_open_memory(&copy);
	struct extract extract = { source, copy, query };
	define_functions(source, &extract);
	err = err ? err : lookup_new(source, catalog, &extract.lookup);
	err = err ? err : sql_exec(copy, "BEGIN");
	err = err ? err : fill_copy(&extract);
	err = err ? err : sql_exec(copy, "COMMIT");
	lookup_free(extract.lookup);
	define_functions(source, NULL);
	map_clear(&extract.marks);
	if (!err)
		*out = TAKE(copy);
	return error_wrap(err, "cannot copy %s", local->name);
}
