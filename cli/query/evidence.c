#include "cli/query/evidence.h"
#include "cli/query/local.h"
#include "cli/query/names.h"
#include "cli/query/slack.h"
#include "cli/query/stored_tasks.h"
#include "common/map.h"
#include <string.h>

// The fourth column also shows a write that has got on since an earlier burst. A holder that was
// recorded goes by the name that its runtime gave it, and not by the kernel's.
static const char select_ends[] =
	"SELECT e.start_us, checked_us, steady_us, ifnull(moved_us,"
	"  (SELECT iif(progress != e.progress AND name = e.name AND run != e.run, e.start_us, 0)"
	"   FROM other_end WHERE thread = ?1 AND start_us < e.start_us AND position = e.position"
	"   AND kind = e.kind ORDER BY start_us DESC)),"
	"  variable, e.kind, flags, e.name, holder_pid, holder_tid, ifnull((SELECT name FROM thread"
	"   WHERE process = t.process AND tid = nullif(holder_tid, 0) ORDER BY start_ticks DESC),"
	"   holder_name), unread_bytes, unsent_bytes, sent_us, received_us"
	" FROM other_end e JOIN run ON run.id = e.run JOIN thread t ON t.id = e.thread"
	" WHERE thread = ?1 AND ifnull(end_us, alive_us) >= min(?3, ifnull(exited_us, ?3))"
	"  AND e.start_us = (SELECT max(start_us) FROM other_end"
	"   WHERE thread = ?1 AND start_us <= ?2)"
	" ORDER BY position";

// The last watch by ?3 of the process with id ?2, in the boot of process ?1, unless it had exited.
static const char select_holder[] =
	"SELECT holder.id, min(ifnull(end_us, alive_us), ?4) FROM process waiter"
	" JOIN process holder ON holder.boot_id = waiter.boot_id AND holder.pid = ?2"
	" JOIN watch ON watch.process = holder.id JOIN run ON run.id = watch.run"
	" WHERE waiter.id = ?1 AND watch.start_us <= ?3 AND ifnull(holder.exited_us, ?3) >= ?3"
	" ORDER BY watch.start_us DESC LIMIT 1";

// The symbol worker adds the offset to the name of a variable that the lock is only a part of.
static const char *variable_name(struct catalog *catalog, const struct stack *place)
{
	const struct function *variable = place->frames[0]->function;
	if (variable->kind != FUNCTION_NAMED)
		return NULL;
	const char *offset = strchrnul(variable->symbol, '+');
	AUTO(free) char *symbol = xstrndup(variable->symbol, offset - variable->symbol);
	AUTO(free) char *plain = name_short(symbol);
	AUTO(free) char *name = xasprintf("%s%s", plain, offset);
	return catalog_text(catalog, name);
}

static struct error *load_ends(sqlite3_stmt *row, const struct facts_request *request,
			       struct subject *subject)
{
	struct catalog *catalog = request->catalog;
	struct ends *ends = &subject->ends;
	struct error *err = NULL;
	if (subject->wait.activity == ACTIVITY_RUNNING)
		return NULL;
	bool is_episode = subject->ended_us == subject->at_us;
	sql_bind(row, "iii", subject->thread->id, subject->at_us,
		 subject->at_us - (is_episode ? SAME_MOMENT_US : 0));
	while (sql_next(row, &err)) {
		struct end end = {
			.kind = MIN(column_bounded(row, 5), END_KIND_COUNT),
			.flags = column_bounded(row, 6),
			.name = catalog_text(catalog, sql_text(row, 7)),
			.pid = (pid_t)column_bounded(row, 8),
			.tid = sqlite3_column_int(row, 9),
			.holder_name = catalog_text(catalog, sql_text(row, 10)),
			.unread_bytes = column_bounded(row, 11),
			.unsent_bytes = column_bounded(row, 12),
			.sent_us = column_bounded(row, 13),
			.received_us = column_bounded(row, 14),
		};
		ends->is_pending |= end.kind == END_PENDING;
		if (end.kind == END_KIND_COUNT || end.kind == END_PENDING ||
		    (end.kind == END_PIPE_READ && subject->wait.traits & TRAIT_IGNORE_PIPES))
			continue;
		PUSH(ends, end);
		ends->start_us = column_bounded(row, 0);
		ends->checked_us = column_bounded(row, 1);
		ends->steady_us = column_bounded(row, 2);
		if (end_is_write(&end))
			ends->moved_us = MAX(ends->moved_us, column_bounded(row, 3));
		int64_t variable = column_bounded(row, 4);
		if (variable)
			ends->variable =
				variable_name(catalog, lookup_stack(request->lookup, variable));
	}
	return err;
}

// Adds the threads of process `pid` that are not among `threads` yet, whatever the query's filters.
static struct error *add_holder(sqlite3 *db, struct facts_request request,
				const struct subject *waiter, pid_t pid, struct map *threads)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct subjects loaded = { 0 }, *subjects = request.present;
	const struct query everything = { .window = request.query->window };
	struct error *err = sql_query(db, &row, select_holder, "idii", waiter->thread->process->id,
				      pid, waiter->at_us, everything.window.until_us);
	if (err || !sql_next(row, &err))
		return err;
	err = stored_facts_load(&(struct facts_request){
		request.lookup, request.catalog, &everything, sqlite3_column_int64(row, 0),
		column_bounded(row, 1), .present = &loaded });
	FOR_EACH(subject, &loaded) {
		subject->is_bystander = true;
		subject->is_instant = waiter->is_instant;
		if (MAP_INSERT(threads, subject->thread->id))
			PUSH(subjects, *subject);
		else
			subject_clear(subject);
	}
	free(loaded.items);
	return err;
}

static bool is_filtered(const struct query *query)
{
	return query->thread || query->tid || query->focus;
}

// Sets the `ends` of the subjects in `request->present`. Adds, as bystanders, the recorded threads
// that they are waiting for now, and the threads that those wait for in turn.
static struct error *other_ends_load(sqlite3 *db, const struct facts_request *request)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *rows = NULL;
	struct error *err = sql_prepare(db, select_ends, &rows);
	struct subjects *subjects = request->present;
	AUTO(map_clear) struct map threads = { 0 }; // Those that have been loaded.
	AUTO(map_clear) struct map pids = { 0 };
	FOR_EACH(subject, subjects) {
		if (subject->episode)
			break;
		MAP_INSERT(&threads, subject->thread->id);
		if (!is_filtered(request->query))
			MAP_INSERT(&pids, subject->thread->process->pid);
	}
	for (size_t i = 0; i < subjects->count && !err; i++) {
		err = load_ends(rows, request, &subjects->items[i]);
		const struct subject waiter = subjects->items[i]; // The array grows.
		FOR_EACH(end, &waiter.ends)
			if (!err && !waiter.episode && end->pid && MAP_INSERT(&pids, end->pid))
				err = add_holder(db, *request, &waiter, end->pid, &threads);
	}
	return err;
}

// Each process is judged as of its own last watch.
static void keep_last_watches(struct evidence *evidence, const struct query *query,
			      struct watches *watches)
{
	AUTO(map_clear) struct map seen = { 0 };
	struct watches last = { 0 };
	evidence->exited = watches->count;
	for (size_t i = watches->count; i--;) {
		struct watch watch = watches->items[i];
		watch.exited &= watch.window.until_us <= query->window.until_us;
		watch.window = window_overlap(watch.window, query->window);
		coverage_add(&evidence->coverage, watch.window);
		if (!MAP_INSERT(&seen, watch.process))
			continue;
		PUSH(&last, watch);
		evidence->at_us = MAX(evidence->at_us, watch.window.until_us);
		evidence->exited &= watch.exited;
	}
	free(watches->items);
	*watches = last;
}

// A unit or a cgroup takes in processes that the user may never have heard of.
static bool is_named(const struct process *process, const struct selectors *named)
{
	struct selectable facts = { process->pid, process->name, .command = process->command };
	FOR_EACH(selector, named)
		if (selector->kind != SELECT_ALL && selector_matches(selector, &facts))
			return true;
	return false;
}

static struct error *add_dumps(sqlite3 *db, const struct watches *present, struct evidence *out)
{
	struct error *err = NULL;
	FOR_EACH(watch, present) {
		struct dumped dumped = { 0 }, *fewest = &out->watched.dumped;
		if (watch->is_import && !err)
			err = dumped_load(db, watch->process, watch->window.until_us, &dumped);
		if (watch == present->items || dumped.count < fewest->count)
			*fewest = dumped;
		for (size_t i = 0; dumped.count && i < out->subjects.count; i++)
			if (out->subjects.items[i].thread->process->id == watch->process)
				out->subjects.items[i].dumped = dumped;
	}
	out->watched.is_instant |= out->watched.dumped.count > 0;
	return err;
}

static int latest_first(const void *left, const void *right)
{
	const struct subject *a = left, *b = right;
	return (a->at_us < b->at_us) - (a->at_us > b->at_us);
}

struct error *evidence_load(const struct source *local, struct catalog *catalog,
			    const struct query *query, const struct selectors *named,
			    int64_t shortest_us, struct evidence *out)
{
	sqlite3 *db = local_db(local);
	AUTO(lookup_free) struct lookup *lookup = NULL;
	AUTO(watches_clear) struct watches watches = { 0 };
	AUTO(watches_clear) struct watches present = { 0 };
	struct error *err = lookup_new(db, catalog, &lookup);
	if (err)
		return err;
	err = watches_load(db, query, query->window, &watches);
	keep_last_watches(out, query, &watches);

	AUTO(map_clear) struct map of_host = { 0 }; // Processes.
	struct subjects past = { 0 };
	struct facts_request request = { lookup, catalog, query, .past = shortest_us ? &past : NULL,
					 .shortest_us = shortest_us };
	FOR_EACH(watch, &watches) {
		int64_t absent_us = out->at_us - watch->window.until_us;
		bool is_present = watch->exited ? out->exited && absent_us < SAME_MOMENT_US
						: absent_us < LONGEST_ABSENCE_US;
		if (is_present)
			PUSH(&present, *watch);
		if (watch->is_host)
			MAP_INSERT(&of_host, watch->process);
		if (watch->is_host && !absent_us)
			out->uninspected = watch->uninspected;
		request.process = watch->process;
		request.at_us = watch->window.until_us;
		request.exited = watch->exited;
		request.present = is_present ? &out->subjects : NULL;
		if (!err && (request.present || request.past))
			err = stored_facts_load(&request)
				      ?: stored_tasks_add_subjects(&request) ?: stored_tasks_add_queues(&request, &out->queues);
	}

	err = err ? err : watched_load(db, lookup, &present, &out->watched);
	err = err ? err : add_dumps(db, &present, out);
	FOR_EACH(subject, &out->subjects) {
		subject->is_named = named && is_named(subject->thread->process, named);
		subject->is_instant = out->watched.is_instant;
		subject->is_filtered = is_filtered(query);
	}

	SORT(&past, latest_first);
	size_t episode = 0;
	int64_t ended_us = 0;
	FOR_EACH(subject, &past) {
		if (!episode || ended_us - subject->at_us > SAME_MOMENT_US) {
			episode++;
			ended_us = subject->at_us;
		}
		subject->episode = episode;
		PUSH(&out->subjects, *subject);
	}
	free(past.items);
	out->is_host = of_host.count;
	FOR_EACH(subject, &out->subjects)
		subject->is_incidental =
			!subject->is_named && MAP_FIND(&of_host, subject->thread->process->id);
	request.present = &out->subjects;
	err = err ? err : other_ends_load(db, &request);
	return lookup_finish(lookup, err);
}

void evidence_clear(struct evidence *evidence)
{
	subjects_clear(&evidence->subjects);
	free(evidence->coverage.items);
	free(evidence->queues.items);
}
