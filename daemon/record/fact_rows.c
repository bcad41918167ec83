#include "daemon/record/fact_rows.h"
#include "common/map.h"
#include "common/store/fact_reader.h"
#include "common/text.h"
#include <stdio.h>

#define HOLDING " WHERE thread = ? AND end_us = 0"

#define TABLE(name)                                                                                \
	{                                                                                          \
		"UPDATE OR IGNORE " name " SET end_us = ?" HOLDING, "DELETE FROM " name HOLDING    \
	}

static const struct {
	const char *end, *delete;
} tables[] = { TABLE("call_fact"), TABLE("wait_fact"),  TABLE("awake_fact"),
	       TABLE("home_fact"), TABLE("retry_fact"), TABLE("stream_fact") };

static int64_t shifted(int64_t time_us, int64_t offset_us)
{
	return time_us ? time_us + offset_us : 0;
}

void fact_rows_store(struct writer *writer, struct ids *ids, int64_t run_id, int64_t offset_us,
		     const struct facts_record *record)
{
	int64_t thread = ids_thread(ids, &record->thread), position = 0;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		if (record->episode_end_us)
			writer_run(writer, tables[i].end, "ii", record->episode_end_us + offset_us,
				   thread);
		writer_run(writer, tables[i].delete, "i", thread);
	}
	const struct facts *facts = &record->facts;
	FOR_EACH(call, &facts->calls)
		writer_run(writer, "INSERT INTO call_fact VALUES(?, 0, ?, ?, ?, ?, ?, ?, ?, ?)",
			   "iiiiniiii", thread, position++, run_id, call->start_us + offset_us,
			   shifted(call->observed_us, offset_us), ids_stack(ids, call->stack),
			   call->depth, call->frames, call->first_frames);
	const struct wait_fact *wait = &facts->wait;
	if (wait->start_us)
		writer_run(writer, "INSERT INTO wait_fact VALUES(?, 0, ?, ?, ?, ?, ?, ?, ?, ?)",
			   "iiiniiind", thread, run_id, wait->start_us + offset_us,
			   shifted(wait->observed_us, offset_us), ids_stack(ids, wait->stack),
			   ids_state(ids, wait->state), wait->wakes,
			   shifted(wait->met_us, offset_us), wait->wakers);
	const struct awake_fact *awake = &facts->awake;
	if (awake->start_us)
		writer_run(writer,
			   "INSERT INTO awake_fact VALUES(?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			   "iiiniinniidn", thread, run_id, awake->start_us + offset_us,
			   shifted(awake->observed_us, offset_us), awake->cpu_us,
			   awake->voluntary_switches, shifted(facts->quiet.start_us, offset_us),
			   shifted(facts->repeat.start_us, offset_us), facts->repeat.tests,
			   facts->repeat.matches, facts->repeat.complete,
			   shifted(facts->quiet.no_io_us, offset_us));
	const struct retry_fact *retry = &facts->retry;
	if (retry->start_us)
		writer_run(writer,
			   "INSERT INTO retry_fact VALUES(?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			   "iiiniiddsss", thread, run_id, retry->start_us + offset_us,
			   shifted(retry->observed_us, offset_us), retry->last_us + offset_us,
			   retry->every_us, retry->work, retry->failure.kind, retry->failure.call,
			   retry->failure.error, retry->failure.subject);
	if (facts->stream.start_us)
		writer_run(writer, "INSERT INTO stream_fact VALUES(?, 0, ?, ?, ?)", "iiii", thread,
			   run_id, facts->stream.start_us + offset_us,
			   facts->stream.last_us + offset_us);
	FOR_EACH(home, &facts->homes) {
		// A recalled stack has no modules, and is found by its hash unless it has been
		// swept.
		bool is_recalled = !home->stack->depth || !home->stack->places[0].module;
		int64_t stack = (is_recalled ? ids_find_stack : ids_stack)(ids, home->stack);
		if (stack)
			writer_run(writer,
				   "INSERT INTO home_fact"
				   " VALUES(?, 0, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
				   "iiiiiiiiiiid", thread, position++, run_id,
				   home->start_us + offset_us, home->last_us + offset_us, stack,
				   ids_state(ids, home->state), home->loop_depth, home->kept_depth,
				   home->sleeps, home->slept_us, home->found_work);
	}
}

static const char select_threads[] =
	"SELECT thread.id, run.start_mono_us - run.start_us, tid, thread.start_ticks,"
	"  (SELECT max(coalesce(end_us, alive_us)) FROM watch"
	"   WHERE watch.run = run.id AND watch.process = process.id), cpu_ns, switches, io_bytes"
	" FROM process CROSS JOIN thread ON thread.process = process.id"
	" JOIN latest ON latest.thread = thread.id JOIN run ON run.id = latest.run"
	" WHERE process.boot_id = ? AND process.pid = ? AND process.start_ticks = ? AND image = ?"
	"  AND thread.exited_us IS NULL ORDER BY tid, thread.start_ticks";

static const char select_stack[] =
	"SELECT hash, ifnull(address, 0) FROM stack, json_each(locations)"
	" LEFT JOIN location ON location.id = value WHERE stack.id = ? ORDER BY key";

static const char select_state[] = "SELECT kind, syscall, wchan, object FROM state WHERE id = ?";

struct recall {
	sqlite3_stmt *threads, *stack, *state;
	struct map stacks, states; // By id.
	struct error *err;
};

static const struct stack *recall_stack(void *context, int64_t id)
{
	struct recall *recall = context;
	struct stack **known = MAP_FIND(&recall->stacks, id);
	if (known)
		return *known;
	VEC(struct place) places = { 0 };
	uint64_t hash = 0;
	for (sql_bind(recall->stack, "i", id); sql_next(recall->stack, &recall->err);) {
		hash = sqlite3_column_int64(recall->stack, 0);
		PUSH(&places, (struct place){ .address = sqlite3_column_int64(recall->stack, 1) });
	}
	struct stack *stack = stack_new(places.items, places.count, false);
	stack->hash = hash;
	free(places.items);
	return *MAP_ADD(&recall->stacks, id, struct stack *) = stack;
}

static const struct state *recall_state(void *context, int64_t id)
{
	struct recall *recall = context;
	sqlite3_stmt *row = recall->state;
	struct state *state = MAP_FIND(&recall->states, id);
	if (state)
		return state;
	state = MAP_ADD(&recall->states, id, struct state);
	for (sql_bind(row, "i", id); sql_next(row, &recall->err);) {
		while (state->kind < STATE_FROZEN &&
		       !text_equal(state_kind_name(state->kind), sql_text(row, 0)))
			state->kind++;
		snprintf(state->syscall, sizeof state->syscall, "%s", sql_text(row, 1));
		snprintf(state->wchan, sizeof state->wchan, "%s", sql_text(row, 2));
		snprintf(state->object, sizeof state->object, "%s", sql_text(row, 3));
	}
	return state;
}

void fact_rows_recall(sqlite3 *db, const char *boot_id, const struct identity *process,
		      struct earlier_threads *out)
{
	struct recall recall = { 0 };
	struct fact_reader reader = { recall_stack, recall_state, &recall };
	struct error *err = fact_reader_open(&reader, db);
	err = err ? err : sql_prepare(db, select_threads, &recall.threads);
	err = err ? err : sql_prepare(db, select_stack, &recall.stack);
	recall.err = err ? err : sql_prepare(db, select_state, &recall.state);
	if (!recall.err)
		sql_bind(recall.threads, "sdii", boot_id, process->pid, process->start_ticks,
			 process->image);
	for (sqlite3_stmt *row = recall.threads; !recall.err && sql_next(row, &recall.err);) {
		int64_t offset_us = sqlite3_column_int64(row, 1);
		struct earlier_thread thread = {
			.tid = sqlite3_column_int(row, 2),
			.start_ticks = sqlite3_column_int64(row, 3),
			.end_us = shifted(sqlite3_column_int64(row, 4), offset_us),
			.cpu_ns = sqlite3_column_int64(row, 5),
			.switches = sqlite3_column_int64(row, 6),
			.io_bytes = sqlite3_column_int64(row, 7),
		};
		thread.has_facts =
			fact_reader_read(&reader, sqlite3_column_int64(row, 0), 0, INT64_MAX,
					 offset_us, &thread.facts, &recall.err);
		facts_keep(&thread.facts);
		PUSH(out, thread);
	}
	if (recall.err)
		earlier_threads_clear(out);

	error_free(recall.err);
	fact_reader_close(&reader);
	sqlite3_finalize(recall.threads);
	sqlite3_finalize(recall.stack);
	sqlite3_finalize(recall.state);
	MAP_EACH(struct stack *, stack, &recall.stacks)
		stack_unref(*stack);
	map_clear(&recall.stacks);
	map_clear(&recall.states);
}
