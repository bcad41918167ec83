#include "cli/query/other_ends.h"
#include "cli/query/names.h"
#include "cli/query/slack.h"
#include "common/map.h"
#include <string.h>

// The fourth column also shows a write that has got on since an earlier burst.
static const char select_ends[] =
	"SELECT e.start_us, checked_us, steady_us, ifnull(moved_us,"
	"  (SELECT iif(progress != e.progress AND name = e.name AND run != e.run, e.start_us, 0)"
	"   FROM other_end WHERE thread = ?1 AND start_us < e.start_us AND position = e.position"
	"   ORDER BY start_us DESC)),"
	"  variable, e.kind, flags, e.name, holder_pid, holder_tid, holder_name, unread_bytes,"
	"  unsent_bytes, sent_us, received_us"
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
			.tid = (pid_t)column_bounded(row, 9),
			.holder_name = catalog_text(catalog, sql_text(row, 10)),
			.unread_bytes = column_bounded(row, 11),
			.unsent_bytes = column_bounded(row, 12),
			.sent_us = column_bounded(row, 13),
			.received_us = column_bounded(row, 14),
		};
		if (end.kind == END_KIND_COUNT ||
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

// Returns whether it is new.
static bool add_id(struct map *seen, int64_t id)
{
	return !MAP_FIND(seen, id) && MAP_ADD(seen, id, bool);
}

// Adds the threads of process `pid` that are not among `threads` yet, whatever the query's filters.
static struct error *add_holder(sqlite3 *db, struct facts_request request,
				const struct subject *waiter, pid_t pid, struct map *threads)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct subjects loaded = { 0 }, *subjects = request.present;
	const struct query everything = { .window = request.query->window };
	struct error *err = sql_prepare(db, select_holder, &row);
	if (err)
		return err;
	sql_bind(row, "idii", waiter->thread->process->id, pid, waiter->at_us,
		 everything.window.until_us);
	if (!sql_next(row, &err))
		return err;
	err = stored_facts_load(
		db, &(struct facts_request){ request.lookup, request.catalog, &everything,
					     sqlite3_column_int64(row, 0), column_bounded(row, 1),
					     .present = &loaded });
	FOR_EACH(subject, &loaded) {
		subject->is_bystander = true;
		subject->is_instant = waiter->is_instant;
		if (add_id(threads, subject->thread->id))
			PUSH(subjects, *subject);
		else
			subject_clear(subject);
	}
	free(loaded.items);
	return err;
}

struct error *other_ends_load(sqlite3 *db, const struct facts_request *request)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *rows = NULL;
	struct error *err = sql_prepare(db, select_ends, &rows);
	struct subjects *subjects = request->present;
	AUTO(map_clear) struct map threads = { 0 }; // Those that have been loaded.
	AUTO(map_clear) struct map pids = { 0 };
	bool is_filtered = request->query->thread || request->query->tid || request->query->focus;
	FOR_EACH(subject, subjects) {
		if (subject->episode)
			break;
		add_id(&threads, subject->thread->id);
		if (!is_filtered)
			add_id(&pids, subject->thread->process->pid);
	}
	for (size_t i = 0; i < subjects->count && !err; i++) {
		err = load_ends(rows, request, &subjects->items[i]);
		const struct subject waiter = subjects->items[i]; // The array grows.
		FOR_EACH(end, &waiter.ends)
			if (!err && !waiter.episode && end->pid && add_id(&pids, end->pid))
				err = add_holder(db, *request, &waiter, end->pid, &threads);
	}
	return err;
}
