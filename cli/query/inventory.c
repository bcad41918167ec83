#include "cli/query/inventory.h"
#include "cli/query/lookup.h"
#include "cli/query/watches.h"
#include "common/map.h"
#include "common/store/locks.h"
#include "common/text.h"

#define COUNTER(name) #name, offsetof(struct effort, name)

static const struct {
	const char *name;
	size_t offset;
	bool is_maximum;
} counters[] = {
	{ COUNTER(ticks) },      { COUNTER(late_ticks) }, { COUNTER(kept) },
	{ COUNTER(asleep) },     { COUNTER(perf) },       { COUNTER(ptrace) },
	{ COUNTER(lost) },       { COUNTER(dropped) },    { COUNTER(cut) },
	{ COUNTER(stopped_us) }, { COUNTER(cpu_us) },     { COUNTER(longest_stop_us), true },
};

static void add_counter(struct effort *effort, const char *name, int64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		int64_t *sum = (int64_t *)((char *)effort + counters[i].offset);
		if (text_equal(name, counters[i].name) && value > 0 && value < INT64_MAX / 8 - *sum)
			*sum = counters[i].is_maximum ? MAX(*sum, value) : *sum + value;
	}
}

// `runs` maps the ids of those that count to whether they are live.
static struct error *add_runs(struct inventory *inventory, sqlite3 *db, const struct map *runs)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *counter = NULL;
	struct error *err =
		sql_prepare(db,
			    "SELECT id, pid, capture, rate_hz, start_us, alive_us - start_us,"
			    " id IN (SELECT run FROM counter WHERE name = 'uninspected') FROM run",
			    &row);
	err = err ? err
		  : sql_prepare(db, "SELECT name, value FROM counter WHERE run = ?", &counter);
	while (!err && sql_next(row, &err)) {
		int64_t run = sqlite3_column_int64(row, 0);
		const bool *is_live = MAP_FIND(runs, run);
		if (!is_live)
			continue;
		inventory->effort.runs++;
		inventory->effort.run_us += sqlite3_column_int64(row, 5);
		if (*is_live)
			PUSH(&inventory->recorders,
			     { sqlite3_column_int(row, 1),
			       catalog_text(inventory->catalog, sql_text(row, 2)),
			       sqlite3_column_double(row, 3), sqlite3_column_int64(row, 4),
			       sqlite3_column_int(row, 6) });
		for (sql_bind(counter, "i", run); sql_next(counter, &err);)
			add_counter(&inventory->effort, sql_text(counter, 0),
				    sqlite3_column_int64(counter, 1));
	}
	return err;
}

static int by_recency(const void *left, const void *right)
{
	const struct recorded_process *a = left, *b = right;
	if (a->is_live != b->is_live)
		return b->is_live - a->is_live;
	if (!a->is_live && a->window.until_us != b->window.until_us)
		return a->window.until_us > b->window.until_us ? -1 : 1;
	return (a->process->pid > b->process->pid) - (a->process->pid < b->process->pid);
}

struct error *inventory_load(const struct source *local, const struct query *query,
			     struct inventory **out)
{
	sqlite3 *db = local_db(local);
	AUTO(inventory_free) struct inventory *inventory = NEW(struct inventory);
	AUTO(lookup_free) struct lookup *lookup = NULL;
	AUTO(watches_clear) struct watches watches = { 0 };
	inventory->catalog = catalog_new(query->rules, false);
	inventory->any_recorder = locks_any_recorder(local->name);
	inventory->failure = local_failure(local);
	inventory->effort.dropped = inventory->failure.samples;
	struct error *err = lookup_new(db, inventory->catalog, &lookup);
	err = err ? err : watches_load(db, query, query->window, &watches);
	if (err)
		return error_wrap(err, "cannot read %s", local->name);
	lookup_titles_at(lookup, query->window.until_us);

	AUTO(map_clear) struct map positions = { 0 }, runs = { 0 };
	FOR_EACH(watch, &watches) {
		// Otherwise a recent heartbeat is that of a pmpd that was killed, or of a copy.
		watch->is_live &= inventory->any_recorder;
		*MAP_GET(&runs, watch->run, bool) |= watch->is_live;
		size_t *position = MAP_GET(&positions, watch->process, size_t); // From 1.
		if (!*position) {
			PUSH(&inventory->processes,
			     { lookup_process(lookup, watch->process), watch->window });
			*position = inventory->processes.count;
		}
		struct recorded_process *process = &inventory->processes.items[*position - 1];
		process->window.until_us = MAX(process->window.until_us, watch->window.until_us);
		process->watched_us += window_length_us(watch->window);
		process->is_live |= watch->is_live;
		process->exited = watch->exited;
		coverage_add(&inventory->coverage, watch->window);
	}
	SORT(&inventory->processes, by_recency);
	err = lookup_finish(lookup, add_runs(inventory, db, &runs));
	if (!err)
		*out = TAKE(inventory);
	return error_wrap(err, "cannot read %s", local->name);
}

void inventory_free(struct inventory *inventory)
{
	if (!inventory)
		return;
	catalog_free(inventory->catalog);
	free(inventory->processes.items);
	free(inventory->recorders.items);
	free(inventory->coverage.items);
	free(inventory);
}
