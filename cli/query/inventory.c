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
static struct error *add_counters(struct inventory *inventory, sqlite3 *db, const struct map *runs)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = sql_prepare(db, "SELECT run, name, value FROM counter", &row);
	while (!err && sql_next(row, &err)) {
		int64_t run = sqlite3_column_int64(row, 0);
		if (MAP_FIND(runs, run))
			add_counter(&inventory->effort, sql_text(row, 1),
				    sqlite3_column_int64(row, 2));
	}
	return err;
}

static struct error *add_runs(struct inventory *inventory, sqlite3 *db, const struct map *runs)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = sql_prepare(
		db, "SELECT id, pid, capture, rate_hz, start_us, alive_us - start_us FROM run",
		&row);
	while (!err && sql_next(row, &err)) {
		int64_t run = sqlite3_column_int64(row, 0);
		const bool *is_live = MAP_FIND(runs, run);
		if (!is_live)
			continue;
		inventory->effort.runs++;
		inventory->effort.run_us += sqlite3_column_int64(row, 5);
		struct recorder recorder = { sqlite3_column_int(row, 1),
					     catalog_text(inventory->catalog, sql_text(row, 2)),
					     sqlite3_column_double(row, 3),
					     sqlite3_column_int64(row, 4) };
		if (*is_live)
			PUSH(&inventory->recorders, recorder);
	}
	return err;
}

static void add_watch(struct inventory *inventory, struct lookup *lookup, struct map *positions,
		      const struct watch *watch)
{
	size_t *position = MAP_FIND(positions, watch->process);
	if (!position) {
		position = MAP_ADD(positions, watch->process, size_t);
		*position = inventory->processes.count;
		PUSH(&inventory->processes,
		     (struct recorded_process){ lookup_process(lookup, watch->process),
						watch->window });
	}
	struct recorded_process *process = &inventory->processes.items[*position];
	process->window.until_us = MAX(process->window.until_us, watch->window.until_us);
	process->watched_us += window_length_us(watch->window);
	process->is_live |= watch->is_live;
	process->exited = watch->exited;
	coverage_add(&inventory->coverage, watch->window);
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

static struct error *add_watches(struct inventory *inventory, sqlite3 *db, struct lookup *lookup,
				 const struct watches *watches)
{
	struct map positions = { 0 }, runs = { 0 };
	FOR_EACH(watch, watches) {
		bool *is_live = MAP_FIND(&runs, watch->run);
		*(is_live ? is_live : MAP_ADD(&runs, watch->run, bool)) |= watch->is_live;
		add_watch(inventory, lookup, &positions, watch);
	}
	if (inventory->processes.count)
		qsort(inventory->processes.items, inventory->processes.count,
		      sizeof *inventory->processes.items, by_recency);
	struct error *err = add_runs(inventory, db, &runs);
	err = err ? err : add_counters(inventory, db, &runs);
	map_clear(&positions);
	map_clear(&runs);
	return err;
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
	if (!err)
		lookup_titles_at(lookup, query->window.until_us);
	// Otherwise a recent heartbeat is that of a pmpd that was killed, or of a copied database.
	FOR_EACH(watch, &watches)
		watch->is_live &= inventory->any_recorder;
	err = err ? err : lookup_finish(lookup, add_watches(inventory, db, lookup, &watches));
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
