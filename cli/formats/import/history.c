#include "cli/formats/import/history.h"
#include "common/ends.h"
#include "common/facts.h"
#include "common/hash.h"
#include "common/map.h"

enum statement {
	FUNCTIONS,
	WAIT,
	CALL,
	END,
	TASK,
	NOTICE,
	STATEMENT_COUNT,
};

static const char *const texts[STATEMENT_COUNT] = {
	[FUNCTIONS] = "SELECT (SELECT function FROM symbol WHERE location = value)"
		      " FROM stack, json_each(locations) WHERE stack.id = ? ORDER BY key DESC",
	[WAIT] = "INSERT INTO wait_fact(thread, end_us, run, start_us, stack, state, wakes)"
		 " VALUES(?, 0, ?, ?, ?, ?, 0)",
	[CALL] = "INSERT INTO call_fact(thread, end_us, position, run, start_us, stack, depth,"
		 " frames, first_frames) VALUES(?1, 0, ?2, ?3, ?4, ?5, ?6, ?7, ?7)",
	[END] = "INSERT INTO other_end(thread, start_us, position, run, checked_us, kind, flags,"
		" name, holder_pid, holder_tid, holder_name, unread_bytes, unsent_bytes, progress)"
		" VALUES(?1, ?2, 0, ?3, ?2, ?4, ?5, ?6, ?7, ?8, ?9, 0, 0, 0)",
	// As in pmpd, a group is told of by the member that has waited longest.
	[TASK] = "INSERT INTO task(process, end_us, key, run, start_us, checked_us, noun, stack,"
		 " creator, state, count, oldest, progress, timed, awaited, growth_first_count,"
		 " growth_rises, call_depth, tests, matches, quiet_us)"
		 " VALUES(?1, 0, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, 1, ?10, 0, 0, '', 0, 0, ?11, 0, "
		 "0, ?4)"
		 " ON CONFLICT DO UPDATE SET count = count + 1,"
		 " oldest = iif(?4 < start_us, ?10, oldest), start_us = min(?4, start_us),"
		 " quiet_us = min(?4, start_us)",
	[NOTICE] = "INSERT OR IGNORE INTO notice VALUES(?, ?)",
};

struct history {
	sqlite3_stmt *statements[STATEMENT_COUNT];
	struct error *err;
};

struct ids {
	int64_t *items;
	size_t count, capacity;
};

static void insert(struct history *history, enum statement statement, const char *types, ...)
{
	va_list args;
	va_start(args, types);
	sql_vbind(history->statements[statement], types, &args);
	va_end(args);
	if (!history->err)
		history->err = sql_run(history->statements[statement], NULL);
}

// Outermost first.
static struct ids functions_of(struct history *history, const struct sighting *seen)
{
	struct ids ids = { 0 };
	sqlite3_stmt *row = history->statements[FUNCTIONS];
	for (sql_bind(row, "i", seen->record.stack); !history->err && sql_next(row, &history->err);)
		PUSH(&ids, sqlite3_column_int64(row, 0));
	return ids;
}

static int64_t time_of(const struct sighting *seen)
{
	return seen->record.window.until_us;
}

// A thread that waits for a lock may wake now and then to try it, which takes next to no CPU.
static bool has_run(const struct sighting *before, const struct sighting *after)
{
	return after->record.cpu_us - before->record.cpu_us >
	       MILLISECOND_US + (time_of(after) - time_of(before)) / 1000;
}

// These take a thread's sightings in consecutive dumps, from the last one back to `end`.
static int64_t wait_start_us(const struct sighting *last, const struct sighting *end)
{
	const struct record *now = &last->record;
	const struct sighting *first = last;
	for (const struct sighting *seen = last + 1; seen < end; first = seen++)
		if (seen->record.stack != now->stack || seen->record.state != now->state ||
		    seen->record.lock.holder.id != now->lock.holder.id || has_run(seen, first))
			break;
	return MAX(MIN(time_of(first), time_of(last) - now->waited_us), 1);
}

// A fact for each depth to which the stack has stayed the same while it ran, deepest first.
static void find_calls(struct history *history, const struct sighting *last,
		       const struct sighting *end, struct facts *facts)
{
	if (last + 1 == end)
		return;
	struct ids now = functions_of(history, last);
	size_t depth = now.count;
	for (const struct sighting *seen = last + 1; seen < end && seen->record.is_running;
	     seen++) {
		// It only looked as if it ran: it waits in a function that is not known to.
		if (seen->record.cpu_us ? !has_run(seen, seen - 1) : seen->record.may_sleep)
			break;
		struct ids then = functions_of(history, seen);
		size_t same = 0;
		while (same < MIN(depth, then.count) && now.items[same] == then.items[same])
			same++;
		free(then.items);
		if (!same)
			break;
		if (same < depth || !facts->calls.count)
			PUSH(&facts->calls, { .depth = same, .frames = (int64_t)now.count });
		facts->calls.items[facts->calls.count - 1].start_us = time_of(seen);
		depth = same;
	}
	free(now.items);
}

static void add_task(struct history *history, const struct sighting *last, int64_t start_us,
		     const struct call_fact *call)
{
	const struct record *record = &last->record;
	bool has_call = call && (int64_t)call->depth == call->frames;
	uint64_t key = HASH(record->stack, record->state, record->task.creator, has_call);
	insert(history, TASK, "iiiiisiniii", last->process, key, last->run,
	       has_call ? call->start_us : start_us, time_of(last), record->task.noun,
	       record->stack, record->task.creator, record->state, record->task.id,
	       has_call ? call->frames : 0);
}

static void add_facts(struct history *history, const struct sighting *last,
		      const struct sighting *end)
{
	const struct record *record = &last->record;
	const struct printed_lock *lock = &record->lock;
	struct facts facts = { 0 };
	if (record->is_running)
		find_calls(history, last, end, &facts);
	int64_t start_us = record->is_running ? time_of(last) : wait_start_us(last, end);
	if (record->task.noun)
		add_task(history, last, start_us, facts.calls.items);
	else if (!record->is_running)
		insert(history, WAIT, "iiiii", last->thread, last->run, start_us, record->stack,
		       record->state);
	for (size_t i = 0; i < facts.calls.count && !record->task.noun; i++) {
		const struct call_fact *call = &facts.calls.items[i];
		insert(history, CALL, "iiiiiii", last->thread, (int64_t)i, last->run,
		       call->start_us, record->stack, (int64_t)call->depth, call->frames);
	}
	if (lock->name)
		insert(history, END, "iiiddsdds", last->thread, time_of(last), last->run,
		       END_RUNTIME_LOCK, lock->is_timed ? END_TIMED : 0, lock->name,
		       lock->holder.id ? record->process.id : 0, lock->holder.id,
		       lock->holder.name);
	free(facts.calls.items);
}

static int compare(int64_t a, int64_t b)
{
	return (a > b) - (a < b);
}

static int by_time(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;
	return compare(a->process, b->process) ?: compare(time_of(b), time_of(a));
}

static int compare_threads(const struct sighting *a, const struct sighting *b)
{
	return compare(a->thread, b->thread) ?: compare(a->record.task.id, b->record.task.id);
}

static int by_thread(const void *left, const void *right)
{
	const struct sighting *a = left, *b = right;
	return compare_threads(a, b) ?: by_time(a, b) ?: compare(b->run, a->run);
}

// Numbers each process's dumps back from its last, and keeps one sighting of a thread in each.
static void arrange(struct sightings *all)
{
	SORT(all, by_time);
	for (struct sighting *seen = all->items + 1; seen < all->items + all->count; seen++)
		if (seen->process == seen[-1].process)
			seen->dump = seen[-1].dump + (time_of(seen) != time_of(seen - 1));
	SORT(all, by_thread);
	size_t kept = 1;
	FOR_EACH(seen, all)
		if (compare_threads(seen, &all->items[kept - 1]) ||
		    seen->dump != all->items[kept - 1].dump)
			all->items[kept++] = *seen;
	all->count = kept;
}

static void add_notices(struct history *history, const struct sightings *all,
			const struct map *compared)
{
	AUTO(map_clear) struct map told = { 0 };
	FOR_EACH(seen, all) {
		const char *notices[] = {
			seen->record.caveat,
			seen->dump && !MAP_FIND(compared, seen->process)
				? "The last dump has no thread in common with the one before, so "
				  "they are not compared: they may be of different processes."
				: NULL,
			seen->dump && !seen->record.is_dated
				? "These dumps do not say when they were taken. Their times come "
				  "from "
				  "those of the files, so durations may be wrong."
				: NULL,
		};
		for (size_t i = 0; i < ARRAY_SIZE(notices); i++) {
			uint64_t key[] = { seen->process, (uintptr_t)notices[i] };
			if (notices[i] && MAP_INSERT(&told, key))
				insert(history, NOTICE, "is", seen->process, notices[i]);
		}
	}
}

struct error *history_store(sqlite3 *db, struct sightings *all)
{
	struct history history = { 0 };
	AUTO(map_clear) struct map compared = { 0 }; // Processes.
	if (!all->count)
		return NULL;
	for (size_t i = 0; i < STATEMENT_COUNT && !history.err; i++)
		history.err = sql_prepare(db, texts[i], &history.statements[i]);
	arrange(all);
	FOR_EACH(last, all) {
		if (last->dump || history.err)
			continue;
		const struct sighting *end = last + 1;
		while (end < all->items + all->count && !compare_threads(end, last) &&
		       end->dump == end[-1].dump + 1)
			end++;
		if (end > last + 1)
			MAP_INSERT(&compared, last->process);
		add_facts(&history, last, end);
	}
	if (!history.err)
		add_notices(&history, all, &compared);
	for (size_t i = 0; i < STATEMENT_COUNT; i++)
		sqlite3_finalize(history.statements[i]);
	return history.err;
}
