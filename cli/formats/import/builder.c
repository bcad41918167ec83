#include "cli/formats/import/builder.h"
#include "cli/formats/import/history.h"
#include "common/hash.h"
#include "common/map.h"
#include "common/store/store.h"
#include <math.h>

#define LONGEST_TEXT 65536
#define WORD(value) ((uint64_t)(uintptr_t)(value))

enum statement {
	MODULE,
	FUNCTION,
	LOCATION,
	SYMBOL,
	STACK,
	STATE,
	PROCESS,
	THREAD,
	RUN,
	BUCKET,
	SAMPLE,
	WATCH,
	LATEST,
	COUNTER,
	STATEMENT_COUNT,
};

// Where a key of the schema wants something that no tool prints, a serial number stands in.
static const char *const inserts[STATEMENT_COUNT] = {
	[MODULE] = "INSERT INTO module(build_id, owner_uid, path, is_elf, note)"
		   " VALUES(coalesce(?1, ''), 0, coalesce(?1, ''), 0,"
		   " 'the tool that was imported had no names for them')",
	[FUNCTION] = "INSERT INTO function(module, raw_name, file, start)"
		     " VALUES(?, coalesce(?, ''), coalesce(?, ''), 0)",
	[LOCATION] = "INSERT INTO location(module, address, symbol_quality) VALUES(?, ?, 3)",
	[SYMBOL] = "INSERT INTO symbol(location, inline_depth, function, file, line)"
		   " VALUES(?, ?, ?, ?, ?)",
	[STACK] = "INSERT INTO stack(hash, cut, locations) VALUES(?, ?, ?)",
	[STATE] = "INSERT INTO state(kind, syscall, wchan, object)"
		  " VALUES(?, coalesce(?, ''), coalesce(?, ''), coalesce(?, ''))",
	[PROCESS] = "INSERT INTO process(boot_id, pid, start_ticks, image, name)"
		    " VALUES('', ?, 0, ?, coalesce(?, 'imported'))",
	[THREAD] = "INSERT INTO thread(process, tid, start_ticks, name)"
		   " VALUES(?, ?, ?, coalesce(?, ''))",
	[RUN] = "INSERT INTO run(host, boot_id, pid, kind, capture, rate_hz, start_us,"
		" start_mono_us, alive_us, ended) VALUES('', '', 0, 'import', '', ?, ?, 0, ?, 1)",
	[BUCKET] = "INSERT INTO bucket(run, start_us, length_us) VALUES(?, ?, ?)",
	[SAMPLE] = "INSERT INTO sample(bucket, thread, stack, state, n, wall_us, cpu_us)"
		   " VALUES(?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET n = n + excluded.n,"
		   " wall_us = wall_us + excluded.wall_us, cpu_us = cpu_us + excluded.cpu_us",
	[WATCH] = "INSERT INTO watch(run, process, start_us, end_us) VALUES(?, ?, ?, ?)",
	[LATEST] = "INSERT INTO latest(thread, run, stack, state, at_us, cpu_ns, switches,"
		   " io_bytes) VALUES(?, ?, ?, ?, ?, 0, 0, 0) ON CONFLICT DO UPDATE"
		   " SET run = ?2, stack = ?3, state = ?4, at_us = ?5 WHERE ?5 >= at_us",
	[COUNTER] = "INSERT OR REPLACE INTO counter VALUES(?, ?, ?)",
};

// A thread that is missing from its process's last dump has exited.
static const char finish_sql[] =
	"UPDATE thread SET exited_us = at_us FROM latest, (SELECT process AS watched,"
	"  max(end_us) AS last_us FROM watch GROUP BY process)"
	" WHERE latest.thread = thread.id AND watched = process AND at_us < last_us;"
	"INSERT INTO setting SELECT 'since_us', min(start_us) FROM run"
	" UNION SELECT 'until_us', max(alive_us) FROM run;"
	"COMMIT";

struct builder {
	sqlite3 *db;
	struct error *err;
	sqlite3_stmt *inserts[STATEMENT_COUNT];
	struct map texts, ids[STATEMENT_COUNT];
	int64_t serial, last_modified_us, reserved_us;
	struct sightings sightings;
	VEC(struct coverage) watched; // In the current run, by the id of the process less one.
};

static int64_t insert(struct builder *builder, enum statement statement, const char *types, ...)
{
	va_list args;
	va_start(args, types);
	sql_vbind(builder->inserts[statement], types, &args);
	va_end(args);
	if (!builder->err)
		builder->err = sql_run(builder->inserts[statement], NULL);
	return sqlite3_last_insert_rowid(builder->db);
}

// Where the id of the row with this key is kept. It is 0 until the caller has inserted the row.
static int64_t *slot(struct builder *builder, enum statement table, const void *key, size_t size)
{
	return map_get(&builder->ids[table], key, size, sizeof(int64_t));
}

const char *builder_text(struct builder *builder, const char *start, const char *end)
{
	if (!start || (end ? end <= start : !*start))
		return NULL;
	size_t size = strnlen(start, end ? MIN(end - start, LONGEST_TEXT) : LONGEST_TEXT);
	char *known = map_find(&builder->texts, start, size);
	return known ? known : memcpy(map_add(&builder->texts, start, size, size + 1), start, size);
}

// Of `count` frames that are inlined into the last.
static int64_t location_id(struct builder *builder, const struct printed_frame *frames,
			   size_t count)
{
	const char *path = frames[count - 1].module;
	uint64_t key = WORD(path);
	for (const struct printed_frame *frame = frames; frame < frames + count; frame++) {
		uint64_t words[] = { WORD(frame->function), WORD(frame->file), frame->line };
		key = hash_bytes(key, words, sizeof words);
	}
	int64_t *id = slot(builder, LOCATION, &key, sizeof key);
	if (*id)
		return *id;
	int64_t *module = slot(builder, MODULE, &path, sizeof path);
	if (!*module)
		*module = insert(builder, MODULE, "s", path);
	*id = insert(builder, LOCATION, "ii", *module, ++builder->serial);
	for (const struct printed_frame *frame = frames; frame < frames + count; frame++) {
		uint64_t words[] = { *module, WORD(frame->function), WORD(frame->file) };
		int64_t *function = slot(builder, FUNCTION, words, sizeof words);
		if (!*function)
			*function = insert(builder, FUNCTION, "iss", *module, frame->function,
					   frame->file);
		insert(builder, SYMBOL, "iiisn", *id, (int64_t)(frame - frames), *function,
		       frame->file, (int64_t)frame->line);
	}
	return *id;
}

int64_t builder_stack(struct builder *builder, const struct printed_frames *frames, bool cut)
{
	AUTO(free) int64_t *locations = xcalloc(frames->count + 1, sizeof *locations);
	size_t count = 0;
	for (size_t first = 0, i = 0; i < frames->count; i++) {
		const struct printed_frame *frame = &frames->items[i];
		if (frame->inlined && i + 1 < frames->count)
			continue;
		cut |= frame->is_gap;
		locations[count++] =
			frame->is_gap ? 0
				      : location_id(builder, frames->items + first, i + 1 - first);
		first = i + 1;
	}
	uint64_t hash = hash_bytes(HASH(cut), locations, count * sizeof *locations);
	int64_t *id = slot(builder, STACK, &hash, sizeof hash);
	if (*id)
		return *id;
	sqlite3_str *list = sqlite3_str_new(NULL);
	for (size_t i = 0; i < count; i++)
		sqlite3_str_appendf(list, i ? ",%lld" : "%lld", (long long)locations[i]);
	AUTO(free) char *json = xasprintf("[%s]", count ? sqlite3_str_value(list) : "");
	sqlite3_free(sqlite3_str_finish(list));
	return *id = insert(builder, STACK, "ids", hash, cut, json);
}

int64_t builder_state(struct builder *builder, const struct state *state)
{
	uint64_t key =
		hash_text(hash_text(hash_text(0, state->kind), state->syscall), state->object);
	key = hash_text(key, state->wchan);
	int64_t *id = slot(builder, STATE, &key, sizeof key);
	if (!*id)
		*id = insert(builder, STATE, "ssss", state->kind, state->syscall, state->wchan,
			     state->object);
	return *id;
}

static int64_t process_id(struct builder *builder, struct printed_task process)
{
	uint64_t key[] = { process.id, process.id ? 0 : WORD(process.name) };
	int64_t *id = slot(builder, PROCESS, key, sizeof key);
	if (*id)
		return *id;
	insert(builder, PROCESS, "dis", process.id, ++builder->serial, process.name);
	PUSH(&builder->watched, (struct coverage){ 0 });
	return *id = (int64_t)builder->watched.count;
}

static void add_record(struct builder *builder, int64_t run, const struct record *record)
{
	struct window window = record->window;
	int64_t process = process_id(builder, record->process);
	uint64_t thread_key[] = { process, record->thread.id, record->thread_key };
	int64_t *thread = slot(builder, THREAD, thread_key, sizeof thread_key);
	if (!*thread)
		*thread = insert(builder, THREAD, "idis", process, record->thread.id,
				 ++builder->serial, record->thread.name);
	int64_t bucket_key[] = { run, window.since_us, window.until_us };
	int64_t *bucket = slot(builder, BUCKET, bucket_key, sizeof bucket_key);
	if (!*bucket)
		*bucket = insert(builder, BUCKET, "iii", run, window.since_us,
				 window_length_us(window));
	double weight_us = MAX(round(record->weight_us), 1);
	insert(builder, SAMPLE, "iiiifff", *bucket, *thread, record->stack, record->state,
	       record->n, weight_us, record->is_running ? weight_us : 0);
	if (!record->task.noun)
		insert(builder, LATEST, "iiiii", *thread, run, record->stack, record->state,
		       window.until_us);
	if (record->is_dump)
		PUSH(&builder->sightings, { *record, run, process, *thread });
	coverage_add(&builder->watched.items[process - 1],
		     (struct window){ record->watched_since_us, window.until_us });
}

void builder_add_run(struct builder *builder, const struct record *records, size_t count)
{
	struct window whole = records->window;
	for (size_t i = 0; i < count; i++) {
		whole.since_us = MIN(whole.since_us, records[i].watched_since_us);
		whole.until_us = MAX(whole.until_us, records[i].window.until_us);
	}
	double rate_hz = records->n * SECOND_US / MAX(records->weight_us, 1);
	int64_t run = insert(builder, RUN, "fii", rate_hz, whole.since_us, whole.until_us);
	if (records->is_dump)
		insert(builder, COUNTER, "isd", run, "dumps", 1);
	if (records[count - 1].is_deadlocked)
		insert(builder, COUNTER, "isd", run, "deadlocked", 1);
	// A process is named after its main thread, where the tool says which that is.
	for (size_t i = 0; i < count; i++)
		if (records[i].process.id && records[i].process.id == records[i].thread.id)
			process_id(builder, records[i].process);
	for (size_t i = 0; i < count; i++)
		add_record(builder, run, &records[i]);
	for (size_t i = 0; i < builder->watched.count; i++) {
		FOR_EACH(stretch, &builder->watched.items[i])
			insert(builder, WATCH, "iiii", run, (int64_t)i + 1, stretch->since_us,
			       stretch->until_us);
		free(builder->watched.items[i].items);
		builder->watched.items[i] = (struct coverage){ 0 };
	}
}

struct error *builder_finish(struct builder *builder, sqlite3 **out)
{
	*out = builder->db;
	struct error *err = TAKE(builder->err);
	err = err ? err : history_store(builder->db, &builder->sightings);
	return err ? err : sql_exec(builder->db, finish_sql);
}

sqlite3 *builder_take(struct builder *builder)
{
	return TAKE(builder->db);
}

int64_t builder_reserve(struct builder *builder, int64_t modified_us, int64_t length_us)
{
	bool overlaps = modified_us >= builder->last_modified_us &&
			modified_us - length_us < builder->reserved_us;
	builder->last_modified_us = modified_us;
	return builder->reserved_us = overlaps ? builder->reserved_us + length_us : modified_us;
}

struct error *builder_new(struct builder **out)
{
	AUTO(builder_free) struct builder *builder = NEW(struct builder);
	struct error *err = store_open_memory(&builder->db);
	err = err ? err : sql_exec(builder->db, "BEGIN");
	for (size_t i = 0; i < STATEMENT_COUNT && !err; i++)
		err = sql_prepare(builder->db, inserts[i], &builder->inserts[i]);
	if (!err)
		*out = TAKE(builder);
	return err;
}

void builder_free(struct builder *builder)
{
	if (!builder)
		return;
	for (size_t i = 0; i < STATEMENT_COUNT; i++) {
		sqlite3_finalize(builder->inserts[i]);
		map_clear(&builder->ids[i]);
	}
	map_clear(&builder->texts);
	free(builder->watched.items);
	free(builder->sightings.items);
	error_free(builder->err);
	store_close(builder->db);
	free(builder);
}
