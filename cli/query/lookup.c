#include "cli/query/lookup.h"
#include "common/file.h"
#include "common/map.h"
#include "common/store/references.h"
#include "common/store/store.h"
#include "common/text.h"
#include <string.h>

enum table {
	STACK,
	LOCATION,
	FUNCTION,
	MODULE,
	STATE,
	THREAD,
	PROCESS,
	TABLE_COUNT,
};

static const char *const selects[TABLE_COUNT] = {
	[STACK] = "SELECT cut, locations FROM stack WHERE id = ?",
	[LOCATION] = "SELECT module, address, function, file, line FROM location"
		     " LEFT JOIN symbol ON symbol.location = id WHERE id = ? ORDER BY inline_depth",
	[FUNCTION] = "SELECT module, raw_name, file, start FROM function WHERE id = ?",
	[MODULE] = "SELECT path, build_id, note, is_elf FROM module WHERE id = ?",
	[STATE] = "SELECT kind, syscall, wchan, object, queued, peer, peer_name, asked"
		  " FROM state WHERE id = ?",
	[THREAD] = "SELECT process, tid, name, id FROM thread WHERE id = ?",
	[PROCESS] =
		"SELECT pid, name, ifnull((SELECT text FROM title WHERE process = ?1 AND at_us < ?2"
		" ORDER BY at_us DESC LIMIT 1), command),"
		" (SELECT host FROM watch JOIN run ON run.id = run WHERE process = ?1), id,"
		" (SELECT pid FROM process WHERE boot_id = p.boot_id AND pid = p.parent_pid),"
		" boot_id, start_ticks, ifnull(uid, -1), cgroups,"
		" EXISTS (SELECT 1 FROM terminal WHERE process = ?1)"
		" FROM process p WHERE id = ?1",
};

struct frames {
	const struct frame **items;
	size_t count, capacity;
};

struct lookup {
	sqlite3 *db;
	struct catalog *catalog;
	bool in_transaction;
	struct error *err;
	sqlite3_stmt *selects[TABLE_COUNT];
	struct map known[TABLE_COUNT];
	struct map statements; // By the address of their text.
	struct fact_reader facts; // Open if it has a context.
};

// Makes an object of the row that `row` is on. With no such row, every column reads as NULL.
typedef const void *row_reader(struct lookup *lookup, sqlite3_stmt *row);

static sqlite3_stmt *select_row(struct lookup *lookup, enum table table, int64_t id)
{
	sql_bind(lookup->selects[table], "i", id);
	sql_next(lookup->selects[table], &lookup->err);
	return lookup->selects[table];
}

static const void *find(struct lookup *lookup, enum table table, int64_t id, row_reader *read_row)
{
	const void **known = MAP_FIND(&lookup->known[table], id);
	if (known)
		return *known;
	const void *object = read_row(lookup, select_row(lookup, table, id));
	return *MAP_ADD(&lookup->known[table], id, const void *) = object;
}

static const void *read_module(struct lookup *lookup, sqlite3_stmt *row)
{
	struct module module = { sql_text(row, 0), sql_text(row, 1), sql_text(row, 2),
				 sqlite3_column_int(row, 3) };
	return catalog_module(lookup->catalog, &module);
}

static const void *read_function(struct lookup *lookup, sqlite3_stmt *row)
{
	const struct module *module =
		find(lookup, MODULE, sqlite3_column_int64(row, 0), read_module);
	return catalog_function(lookup->catalog, module, sql_text(row, 1), sql_text(row, 2),
				sqlite3_column_int64(row, 3));
}

const struct location *lookup_location(struct lookup *lookup, int64_t id)
{
	struct location *location = MAP_FIND(&lookup->known[LOCATION], id);
	if (location)
		return location;
	struct frames frames = { 0 };
	sqlite3_stmt *row = select_row(lookup, LOCATION, id);
	for (bool more = true; more;) {
		struct frame frame = {
			.module = find(lookup, MODULE, sqlite3_column_int64(row, 0), read_module),
			.address = sqlite3_column_int64(row, 1),
			.file = catalog_text(lookup->catalog, sql_text(row, 3)),
			.line = sqlite3_column_int(row, 4),
		};
		if (sqlite3_column_type(row, 2) != SQLITE_NULL)
			frame.function =
				find(lookup, FUNCTION, sqlite3_column_int64(row, 2), read_function);
		else
			frame.function = catalog_function(lookup->catalog, frame.module, NULL, NULL,
							  frame.module->is_elf ? frame.address : 0);
		more = frame.inlined = sqlite3_data_count(row) && sql_next(row, &lookup->err);
		PUSH(&frames, catalog_frame(lookup->catalog, &frame));
	}
	size_t size = frames.count * sizeof(void *);
	location = map_add(&lookup->known[LOCATION], &id, sizeof id, sizeof *location + size);
	location->count = frames.count;
	memcpy(location->frames, frames.items, size);
	free(frames.items);
	return location;
}

static const void *read_stack(struct lookup *lookup, sqlite3_stmt *row)
{
	struct frames frames = { 0 };
	const char *ids = sql_text(row, 1);
	for (int64_t id; references_next_id(&ids, &id);) {
		const struct location *location = id ? lookup_location(lookup, id) : NULL;
		for (size_t i = 0; i < (location ? location->count : 1); i++)
			PUSH(&frames, location ? location->frames[i] : NULL);
	}
	const struct stack *stack = catalog_add_stack(lookup->catalog, frames.items, frames.count,
						      sqlite3_column_int(row, 0));
	free(frames.items);
	return stack;
}

static const void *read_state(struct lookup *lookup, sqlite3_stmt *row)
{
	struct state state = {
		sql_text(row, 0), sql_text(row, 1),
		sql_text(row, 2), sql_text(row, 3),
		sql_text(row, 4), { sql_text(row, 5), sql_text(row, 6), sqlite3_column_int(row, 7) }
	};
	return catalog_state(lookup->catalog, &state);
}

static const char *this_boot(void)
{
	static char *id;
	if (!id)
		error_free(file_read_text("/proc/sys/kernel/random/boot_id", 64, &id));
	return id ? text_trim(id) : "?";
}

static const void *read_process(struct lookup *lookup, sqlite3_stmt *row)
{
	struct process process = { .id = sqlite3_column_int64(row, 4),
				   .pid = sqlite3_column_int(row, 0),
				   .name = sql_text(row, 1),
				   .command = sql_text(row, 2),
				   .host = sql_text(row, 3),
				   .parent_pid = sqlite3_column_int(row, 5),
				   .cgroups = sql_text(row, 9),
				   .has_terminal = sqlite3_column_int(row, 10) };
	if (text_equal(sql_text(row, 6), this_boot())) {
		int64_t booted_us = clock_us(CLOCK_REALTIME) - clock_us(CLOCK_BOOTTIME);
		int64_t tick_us = SECOND_US / sysconf(_SC_CLK_TCK);
		process.started_here_us =
			booted_us + MIN(column_bounded(row, 7), booted_us / tick_us) * tick_us;
		process.uid = (uid_t)sqlite3_column_int64(row, 8);
	}
	return catalog_process(lookup->catalog, &process);
}

static const void *read_thread(struct lookup *lookup, sqlite3_stmt *row)
{
	struct thread thread = { .id = sqlite3_column_int64(row, 3),
				 .process = lookup_process(lookup, sqlite3_column_int64(row, 0)),
				 .tid = sqlite3_column_int(row, 1),
				 .name = sql_text(row, 2) };
	return catalog_thread(lookup->catalog, &thread);
}

const struct stack *lookup_stack(struct lookup *lookup, int64_t id)
{
	return find(lookup, STACK, id, read_stack);
}

const struct state *lookup_state(struct lookup *lookup, int64_t id)
{
	return find(lookup, STATE, id, read_state);
}

const struct thread *lookup_thread(struct lookup *lookup, int64_t id)
{
	return find(lookup, THREAD, id, read_thread);
}

const struct process *lookup_process(struct lookup *lookup, int64_t id)
{
	return find(lookup, PROCESS, id, read_process);
}

void lookup_titles_at(struct lookup *lookup, int64_t at_us)
{
	sql_bind(lookup->selects[PROCESS], "di", 0, at_us);
}

struct error *lookup_finish(struct lookup *lookup, struct error *err)
{
	return store_check_read(lookup->db, err ? err : TAKE(lookup->err));
}

struct error *lookup_new(sqlite3 *db, struct catalog *catalog, struct lookup **out)
{
	AUTO(lookup_free) struct lookup *lookup = NEW(struct lookup);
	lookup->db = db;
	lookup->catalog = catalog;
	lookup->in_transaction = sqlite3_get_autocommit(db);
	struct error *err = lookup->in_transaction ? store_begin_read(db) : NULL;
	for (size_t i = 0; i < TABLE_COUNT && !err; i++)
		err = sql_prepare(db, selects[i], &lookup->selects[i]);
	if (!err)
		*out = TAKE(lookup);
	return err;
}

void lookup_free(struct lookup *lookup)
{
	if (!lookup)
		return;
	for (size_t i = 0; i < TABLE_COUNT; i++) {
		sqlite3_finalize(lookup->selects[i]);
		map_clear(&lookup->known[i]);
	}
	MAP_EACH(sqlite3_stmt *, statement, &lookup->statements)
		sqlite3_finalize(*statement);
	map_clear(&lookup->statements);
	fact_reader_close(&lookup->facts);
	if (lookup->in_transaction)
		error_free(sql_exec(lookup->db, "COMMIT"));
	error_free(lookup->err);
	free(lookup);
}

struct error *lookup_prepare(struct lookup *lookup, const char *sql, sqlite3_stmt **out)
{
	sqlite3_stmt **known = MAP_GET(&lookup->statements, sql, sqlite3_stmt *);
	struct error *err = *known ? NULL : sql_prepare(lookup->db, sql, known);
	*out = *known;
	return err;
}

static const struct stack *find_stack(void *lookup, int64_t id)
{
	return lookup_stack(lookup, id);
}

static const struct state *find_state(void *lookup, int64_t id)
{
	return lookup_state(lookup, id);
}

struct error *lookup_fact_reader(struct lookup *lookup, struct fact_reader **out)
{
	*out = &lookup->facts;
	if (lookup->facts.context)
		return NULL;
	struct fact_reader reader = { find_stack, find_state, lookup };
	struct error *err = fact_reader_open(&reader, lookup->db);
	if (err)
		fact_reader_close(&reader);
	else
		lookup->facts = reader;
	return err;
}
