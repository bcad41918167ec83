// Mark and sweep. An index on each reference would double the size of the database, and a single
// statement would keep samples waiting for many seconds. So references are marked in slices, while
// writers carry on. They only add to the newest history, and every transaction that deletes first
// marks that again.
//
// Tables are taken in the order of references_tables(). So by the time one is reached, all that
// refer to it have been swept themselves, and have marked what they need of it.
#include "daemon/record/sweep.h"
#include "common/clock.h"
#include "common/store/references.h"
#include "common/text.h"
#include <limits.h>
#include <sys/param.h>

#define REQUESTS "sweep_requests"
// Well beyond how far a writer can lag.
#define RECENT_US (5 * MINUTE_US)
#define MAX_IDS (INT64_C(1) << 32)

enum {
	MARKS_PER_SLICE = 100000,
	ROWS_PER_SLICE = 10000,
};

// One for each table. Ids outside the range are newer than the sweep, and count as marked.
struct marks {
	int64_t first, count;
	uint8_t *bits;
	int64_t settled_key; // Writers add no row with a lower first key.
};

struct sweep {
	struct upkeep *upkeep;
	struct writer *writer;
	const struct stored_tables *tables;
	struct marks *marks;
	int64_t recent_us, last_run;
};

static struct marks *marks_of(const struct sweep *sweep, const struct stored_table *table)
{
	return &sweep->marks[table - sweep->tables->items];
}

// Runs and buckets are referred to as well, but expire by their time.
static bool is_swept(const struct stored_table *table)
{
	return table->role == ROLE_REFERENT && !references_has_column(table, "start_us");
}

static bool covers(const struct marks *marks, int64_t id)
{
	return id >= marks->first && id - marks->first < marks->count;
}

static void mark(struct marks *marks, int64_t id)
{
	if (covers(marks, id))
		marks->bits[(id - marks->first) / CHAR_BIT] |= 1 << (id - marks->first) % CHAR_BIT;
}

static bool is_marked(const struct marks *marks, int64_t id)
{
	return !covers(marks, id) ||
	       marks->bits[(id - marks->first) / CHAR_BIT] >> (id - marks->first) % CHAR_BIT & 1;
}

// Those that keep other rows, each with a comma after it. Reading is most of a sweep.
static char *marked_columns(const struct stored_table *table)
{
	char *list = xstrdup("");
	FOR_EACH(reference, &table->references) {
		if (reference->is_owner)
			continue;
		AUTO(free) char *before = list;
		list = xasprintf("%s%s,", before, reference->column);
	}
	return list;
}

// `row` begins with the table's marked_columns(). Returns how many references it had.
static int mark_row(struct sweep *sweep, const struct stored_table *table, sqlite3_stmt *row)
{
	int count = 0, column = 0;
	FOR_EACH(reference, &table->references) {
		if (reference->is_owner)
			continue;
		struct marks *marks = marks_of(sweep, reference->to);
		if (reference->is_list) {
			const char *list = sql_text(row, column++);
			for (int64_t id; references_next_id(&list, &id); count++)
				mark(marks, id);
		} else {
			mark(marks, sqlite3_column_int64(row, column++));
			count++;
		}
	}
	return count;
}

// The second column of the key if that is a time, as it is where the first has many rows.
static const char *time_key(const struct stored_table *table)
{
	return table->second_key && strstr(table->second_key, "_us") ? table->second_key : NULL;
}

// Marks from `place` in the key, and moves that on. False at the end of the table.
static bool mark_slice(struct sweep *sweep, const struct stored_table *table, int64_t place[2])
{
	const char *time = time_key(table);
	AUTO(free) char *columns = marked_columns(table);
	AUTO(free)
	char *sql = xasprintf(
		"SELECT %5$s %1$s, %2$s FROM %3$s WHERE (%1$s, %2$s) >= (?, ?) ORDER BY %4$s",
		table->first_key, time ? time : "0", table->name, table->key, columns);
	sqlite3_stmt *row = writer_query(sweep->writer, sql, "ii", place[0], place[1]);
	const int64_t start[] = { place[0], place[1] };
	for (int count = 0; writer_next(sweep->writer, row); count++) {
		count += mark_row(sweep, table, row);
		place[0] = sqlite3_column_int64(row, sqlite3_column_count(row) - 2);
		place[1] = time ? sqlite3_column_int64(row, sqlite3_column_count(row) - 1) : 0;
		if (count > MARKS_PER_SLICE && memcmp(place, start, sizeof start) != 0) {
			sqlite3_reset(row);
			return true;
		}
	}
	return false;
}

// Marks from the rows that writers may have added since sweep_table().
static void mark_recent(struct sweep *sweep, const struct stored_table *table)
{
	if (!time_key(table)) {
		int64_t place[2] = { marks_of(sweep, table)->settled_key };
		while (mark_slice(sweep, table, place))
			;
		return;
	}
	// When the clock is set back, a new run begins.
	int64_t since_us = writer_run(
		sweep->writer, "SELECT min(?1, ifnull(min(start_us), ?1)) FROM run WHERE id > ?2",
		"ii", sweep->recent_us, sweep->last_run);
	AUTO(free) char *columns = marked_columns(table);
	AUTO(free)
	char *sql = xasprintf("SELECT %4$s 0 FROM %1$s WHERE %2$s IN (SELECT id FROM %2$s)"
			      " AND %3$s = 0 UNION ALL SELECT %4$s 0 FROM %1$s"
			      " WHERE %2$s IN (SELECT id FROM %2$s) AND %3$s >= ?",
			      table->name, table->first_key, time_key(table), columns);
	sqlite3_stmt *row = writer_query(sweep->writer, sql, "i", since_us);
	while (writer_next(sweep->writer, row))
		mark_row(sweep, table, row);
}

// In the transaction that deletes their owners, since a sweep may be given up after any.
static void delete_parts(struct sweep *sweep, const struct stored_table *owner, int64_t first_id,
			 int64_t last_id)
{
	FOR_EACH(table, sweep->tables) {
		const struct reference *reference = references_find(table, owner->name);
		if (!reference || !reference->is_owner)
			continue;
		AUTO(free)
		char *sql = xasprintf("DELETE FROM %1$s WHERE %2$s BETWEEN ? AND ?"
				      " AND %2$s NOT IN (SELECT id FROM %3$s)",
				      table->name, reference->column, owner->name);
		writer_run(sweep->writer, sql, "ii", first_id, last_id);
	}
}

// Deletes some unmarked rows after the id *place. False at the end.
static bool delete_slice(struct sweep *sweep, const struct stored_table *table, int64_t *place)
{
	const struct marks *marks = marks_of(sweep, table);
	AUTO(free)
	char *list = xasprintf("SELECT id FROM %s WHERE id > ? ORDER BY id", table->name);
	AUTO(free) char *delete = xasprintf("DELETE FROM %s WHERE id = ?", table->name);
	VEC(int64_t) unused = { 0 };
	int64_t first_id = *place + 1;
	sqlite3_stmt *row = writer_query(sweep->writer, list, "i", *place);
	while (unused.count < ROWS_PER_SLICE && writer_next(sweep->writer, row))
		if (!is_marked(marks, *place = sqlite3_column_int64(row, 0)))
			PUSH(&unused, *place);
	sqlite3_reset(row);
	FOR_EACH(other, sweep->tables)
		if (unused.count && other < table && references_find(other, table->name))
			mark_recent(sweep, other);
	FOR_EACH(id, &unused)
		if (!is_marked(marks, *id))
			writer_run(sweep->writer, delete, "i", *id);
	delete_parts(sweep, table, first_id, *place);
	free(unused.items);
	return unused.count == ROWS_PER_SLICE;
}

static void sweep_table(struct sweep *sweep, const struct stored_table *table)
{
	struct upkeep *upkeep = sweep->upkeep;
	int64_t place = 0;
	for (bool more = is_swept(table); more && upkeep_begin(upkeep); upkeep_commit(upkeep))
		more = delete_slice(sweep, table, &place);
	bool keeps_rows = false;
	FOR_EACH(reference, &table->references)
		keeps_rows |= !reference->is_owner && is_swept(reference->to);
	int64_t key[2] = { 0 };
	for (bool more = keeps_rows; more && upkeep_begin(upkeep); upkeep_commit(upkeep))
		more = mark_slice(sweep, table, key);
	if (text_equal(table->first_key, "id"))
		marks_of(sweep, table)->settled_key = key[0];
}

void sweep_request(struct upkeep *upkeep)
{
	upkeep_set(upkeep, REQUESTS, upkeep_setting(upkeep, REQUESTS) + 1);
}

void sweep_unused(struct upkeep *upkeep)
{
	int64_t requests =
		upkeep_read(upkeep, "SELECT value FROM setting WHERE name = '" REQUESTS "'");
	if (!requests || !upkeep_begin(upkeep))
		return;
	struct writer *writer = upkeep->writer;
	struct sweep sweep = { upkeep, writer, references_tables() };
	sweep.marks = xcalloc(sweep.tables->count, sizeof *sweep.marks);
	sweep.recent_us = clock_us(CLOCK_REALTIME) - RECENT_US;
	sweep.last_run = writer_run(writer, "SELECT max(id) FROM run", "");
	int64_t recent_bucket = writer_run(writer,
					   "SELECT ifnull(min(+id), (SELECT max(id) FROM bucket))"
					   " FROM bucket WHERE start_us >= ?",
					   "i", sweep.recent_us);
	FOR_EACH(table, sweep.tables) {
		struct marks *marks = marks_of(&sweep, table);
		if (text_equal(table->first_key, "bucket"))
			marks->settled_key = recent_bucket;
		if (text_equal(table->first_key, "day_us"))
			marks->settled_key = sweep.recent_us - sweep.recent_us % DAY_US;
		if (!is_swept(table))
			continue;
		AUTO(free) char *first = xasprintf("SELECT min(id) FROM %s", table->name);
		AUTO(free) char *last = xasprintf("SELECT max(id) FROM %s", table->name);
		marks->first = MAX(writer_run(writer, first, ""), 1);
		marks->count =
			MIN(MAX(writer_run(writer, last, ""), 0) - marks->first + 1, MAX_IDS);
		marks->bits = xcalloc(MAX(marks->count, 0) / CHAR_BIT + 1, 1);
	}
	upkeep_commit(upkeep);

	FOR_EACH(table, sweep.tables)
		sweep_table(&sweep, table);
	FOR_EACH(table, sweep.tables)
		free(marks_of(&sweep, table)->bits);
	free(sweep.marks);
	if (!upkeep_begin(upkeep))
		return;
	if (upkeep_setting(upkeep, REQUESTS) == requests)
		upkeep_set(upkeep, REQUESTS, 0);
	upkeep_commit(upkeep);
}
