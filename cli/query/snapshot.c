#include "cli/query/snapshot.h"
#include "cli/query/local.h"
#include "cli/query/lookup.h"
#include "cli/query/profile.h"
#include "cli/query/site.h"
#include "cli/query/slack.h"
#include "cli/query/watches.h"

static const char select_latest[] =
	"SELECT id, stack, state FROM thread JOIN latest ON thread = id"
	" WHERE process = ?1 AND (exited_us IS NULL OR (?3 AND exited_us >= ?2))";

static const char select_sleeps[] = "SELECT thread, stack, b - a FROM " LOCAL_SPANS;

static int by_thread(const void *left, const void *right)
{
	const struct thread *a = ((const struct snapshot_thread *)left)->thread;
	const struct thread *b = ((const struct snapshot_thread *)right)->thread;
	if (a->process->pid != b->process->pid)
		return a->process->pid < b->process->pid ? -1 : 1;
	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static struct error *add_sleeps(struct snapshot *snapshot, sqlite3 *db, struct lookup *lookup)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = sql_query(db, &row, select_sleeps, "i", snapshot->at_us);
	while (!err && snapshot->threads.count && sql_next(row, &err)) {
		struct snapshot_thread key = { lookup_thread(lookup,
							     sqlite3_column_int64(row, 0)) };
		struct snapshot_thread *seen =
			bsearch(&key, snapshot->threads.items, snapshot->threads.count, sizeof key,
				by_thread);
		if (seen && seen->stack == lookup_stack(lookup, sqlite3_column_int64(row, 1)))
			seen->asleep_us = sqlite3_column_int64(row, 2);
	}
	return err;
}

static int by_interest(const void *left, const void *right)
{
	const struct stored_task *a = left, *b = right;
	if (a->wait.activity != b->wait.activity)
		return a->wait.activity < b->wait.activity ? -1 : 1;
	if (a->group.count != b->group.count)
		return a->group.count > b->group.count ? -1 : 1;
	return (a->group.id > b->group.id) - (a->group.id < b->group.id);
}

static struct error *load_latest(struct snapshot *snapshot, sqlite3 *db, const struct query *query)
{
	AUTO(lookup_free) struct lookup *lookup = NULL;
	AUTO(watches_clear) struct watches watches = { 0 };
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	snapshot->catalog = catalog_new(query->rules, query->full_names);
	struct error *err = lookup_new(db, snapshot->catalog, &lookup);
	err = err ? err : watches_load(db, query, query->window, &watches);
	err = err ? err : sql_prepare(db, select_latest, &row);
	if (err)
		return err;
	snapshot->at_us = watches_extent(&watches).until_us;
	snapshot->exited = watches.count > 0;
	FOR_EACH(watch, &watches) {
		coverage_add(&snapshot->coverage, watch->window);
		snapshot->exited &= watch->exited;
	}

	AUTO(map_clear) struct map done = { 0 };
	for (size_t i = watches.count; i-- && !err;) {
		const struct watch *watch = &watches.items[i];
		int64_t at_us = watch->window.until_us;
		// One that has exited is shown only when no others are left, and it was the last.
		if (watch->exited &&
		    (!snapshot->exited || at_us <= snapshot->at_us - EXIT_SLACK_US))
			continue;
		// By pid, so that a program is not shown beside the one that it replaced.
		pid_t pid = lookup_process(lookup, watch->process)->pid;
		if (!MAP_INSERT(&done, pid))
			continue;
		sql_bind(row, "iid", watch->process, at_us - EXIT_SLACK_US, watch->exited);
		while (sql_next(row, &err)) {
			struct snapshot_thread seen = {
				.thread = lookup_thread(lookup, sqlite3_column_int64(row, 0)),
				.stack = lookup_stack(lookup, sqlite3_column_int64(row, 1)),
				.state = lookup_state(lookup, sqlite3_column_int64(row, 2)),
				.at_us = at_us,
			};
			seen.wait = wait_as_spent(
				catalog_wait(snapshot->catalog, seen.stack, seen.state), seen.stack,
				seen.state);
			if (query_wants_thread(query, seen.thread) &&
			    query_wants_stack(query, seen.stack))
				PUSH(&snapshot->threads, seen);
		}
		if (!err)
			err = stored_tasks_load(lookup, snapshot->catalog, query, watch->process,
						INT64_MAX, at_us, &snapshot->tasks);
	}
	// A task in a system call is doing what its thread is.
	FOR_EACH(task, &snapshot->tasks)
		for (size_t i = 0; task->group.carrier_tid && i < snapshot->threads.count; i++)
			if (snapshot->threads.items[i].thread->tid == task->group.carrier_tid)
				task->wait = snapshot->threads.items[i].wait;
	SORT(&snapshot->tasks, by_interest);
	SORT(&snapshot->threads, by_thread);
	return lookup_finish(lookup, err ? err : add_sleeps(snapshot, db, lookup));
}

static struct error *load_typical(struct snapshot *snapshot, struct source *source,
				  struct query query)
{
	AUTO(profile_free) struct profile *whole = NULL;
	AUTO(profile_free) struct profile *moment = NULL;
	query.mode = MODE_WALL;
	query.keeps_threads = true;
	query.interval_us = 0;
	struct error *err = profile_load(source, &query, &whole);
	if (err || !whole->coverage.count)
		return err;
	snapshot->at_us = whole->coverage.items[whole->coverage.count - 1].until_us;
	query.window = (struct window){ snapshot->at_us - MILLISECOND_US, snapshot->at_us };
	err = profile_load(source, &query, &moment);
	if (err)
		return err;
	AUTO(map_clear) struct map heaviest = { 0 }; // By thread.
	FOR_EACH(sample, &moment->samples) {
		uintptr_t key = (uintptr_t)sample->thread;
		struct sample *best = MAP_GET(&heaviest, key, struct sample);
		if (sample->weight_us >= best->weight_us)
			*best = *sample;
	}
	MAP_EACH(struct sample, best, &heaviest)
		PUSH(&snapshot->threads,
		     { best->thread, best->stack, best->state, best->wait, snapshot->at_us });
	SORT(&snapshot->threads, by_thread);
	snapshot->typical = true;
	snapshot->catalog = TAKE(moment->catalog);
	snapshot->coverage = whole->coverage;
	whole->coverage = (struct coverage){ 0 };
	return NULL;
}

struct error *snapshot_load(struct source *source, const struct query *query, struct snapshot **out)
{
	AUTO(snapshot_free) struct snapshot *snapshot = NEW(struct snapshot);
	struct window extent;
	struct error *err = source->extent(source, query, &extent);
	if (err)
		return err;
	// A live recording may have grown by a heartbeat since the window was chosen.
	sqlite3 *db = local_db(source);
	if (db && query->window.until_us >= extent.until_us - 2 * SECOND_US)
		err = error_wrap(load_latest(snapshot, db, query), "cannot read %s", source->name);
	else
		err = load_typical(snapshot, source, *query);
	if (!err)
		*out = TAKE(snapshot);
	return err;
}

void snapshot_free(struct snapshot *snapshot)
{
	if (!snapshot)
		return;
	catalog_free(snapshot->catalog);
	locals_free(snapshot->locals);
	free(snapshot->threads.items);
	free(snapshot->tasks.items);
	free(snapshot->coverage.items);
	free(snapshot);
}
