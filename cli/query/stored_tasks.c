#include "cli/query/stored_tasks.h"
#include "common/map.h"

// What an earlier run left is not the present.
static const char select_tasks[] =
	"SELECT end_us, key, start_us, observed_us, checked_us, noun, stack, creator, state, count,"
	" oldest, name, carrier_tid, timed, object, asked_us, awaited, awaited_tid, "
	"growth_start_us,"
	" growth_last_us, growth_first_count, growth_rises, call_depth, tests, matches, quiet_us "
	"FROM task"
	" WHERE process = ?1 AND start_us <= ?3 + 2000000 AND (end_us >= ?2 OR end_us = 0 AND run "
	">="
	"  (SELECT max(run) FROM watch WHERE process = ?1 AND watch.start_us <= ?3))";

static struct task_group read_group(sqlite3_stmt *row, struct lookup *lookup,
				    struct catalog *catalog)
{
	struct task_group group = {
		.key = sqlite3_column_int64(row, 1),
		.start_us = column_bounded(row, 2),
		.observed_us = column_bounded(row, 3),
		.checked_us = column_bounded(row, 4),
		.noun = catalog_text(catalog, sql_text(row, 5)) ?: "task",
		.stack = lookup_stack(lookup, column_bounded(row, 6)),
		.creator = column_bounded(row, 7) ? lookup_stack(lookup, column_bounded(row, 7))
						  : NULL,
		.state = lookup_state(lookup, column_bounded(row, 8)),
		.count = MAX(MIN(column_bounded(row, 9), INT32_MAX), 1),
		.id = sqlite3_column_int64(row, 10),
		.name = catalog_text(catalog, sql_text(row, 11)),
		.carrier_tid = (pid_t)column_bounded(row, 12),
		.timed = column_bounded(row, 13),
		.object = catalog_text(catalog, sql_text(row, 14)),
		.asked_us = column_bounded(row, 15),
		.awaited_tid = (pid_t)column_bounded(row, 17),
		.growth = { column_bounded(row, 18), column_bounded(row, 19),
			    column_bounded(row, 20), column_bounded(row, 21) },
		.call_depth = column_bounded(row, 22),
		.tests = column_bounded(row, 23),
		.matches = column_bounded(row, 24),
		.quiet_us = column_bounded(row, 25),
	};
	char *ids = (char *)sql_text(row, 16);
	for (size_t i = 0; ids && i < TASK_MOST_AWAITED; i++)
		group.awaited[i] = strtoull(ids, &ids, 16);
	return group;
}

struct error *stored_tasks_load(struct lookup *lookup, struct catalog *catalog,
				const struct query *query, int64_t process, int64_t since_us,
				int64_t at_us, struct stored_tasks *out)
{
	sqlite3_stmt *row;
	struct error *err = lookup_prepare(lookup, select_tasks, &row);
	if (!err)
		sql_bind(row, "iii", process, MAX(since_us, 1), at_us);
	while (!err && sql_next(row, &err)) {
		struct task_group group = read_group(row, lookup, catalog);
		AUTO(free) char *plural = xasprintf("%ss", group.noun);
		struct thread thread = { -(int64_t)(group.key >> 2) - 1,
					 lookup_process(lookup, process), task_tid(group.id),
					 group.name ?: plural };
		if (!state_is_queue(group.state) && query_wants_thread(query, &thread) &&
		    query_wants_stack(query, group.stack))
			PUSH(out, { group, catalog_thread(catalog, &thread), column_bounded(row, 0),
				    catalog_wait(catalog, group.stack, group.state) });
	}
	return err;
}

// A task that is running gets on only if its thread does, so that is the one to follow.
static void add_holder(struct subject *subject, struct end end, const struct stored_task *holder,
		       struct catalog *catalog)
{
	const struct task_group *group = &holder->group;
	AUTO(free)
	char *name =
		xasprintf("%s %s%s%s%s", group->noun, task_id_text(group->id).text,
			  group->name ? " \"" : "", group->name ?: "", group->name ? "\"" : "");
	end.pid = holder->thread->process->pid;
	end.tid = group->carrier_tid ?: holder->thread->tid;
	end.holder_name = catalog_text(catalog, name);
	PUSH(&subject->ends, end);
}

// `by_id` has the groups that are there now, by their oldest members.
static void add_ends(struct subject *subject, const struct map *by_id, struct catalog *catalog)
{
	const struct task_group *task = &subject->task;
	bool is_lock = subject->wait.activity == ACTIVITY_LOCK;
	struct end end = { is_lock ? END_RUNTIME_LOCK : END_THREAD, task->timed ? END_TIMED : 0,
			   is_lock ? task->object ?: "a lock" : NULL };
	subject->ends = (struct ends){ .start_us = task->observed_us ?: task->checked_us,
				       .checked_us = task->checked_us,
				       .steady_us = task->observed_us };
	for (size_t i = 0; i < TASK_MOST_AWAITED && task->awaited[i]; i++) {
		const struct stored_task *const *holder = MAP_FIND(by_id, task->awaited[i]);
		if (holder)
			add_holder(subject, end, *holder, catalog);
	}
	if (task->awaited_tid) {
		end.pid = subject->thread->process->pid;
		end.tid = task->awaited_tid;
		PUSH(&subject->ends, end);
	} else if (task->asked_us) {
		PUSH(&subject->ends,
		     { END_SOCKET_READ, END_UNANSWERED, task->object, .sent_us = task->asked_us });
	} else if (is_lock && task->object && !subject->ends.count) {
		PUSH(&subject->ends, end);
	}
}

struct error *stored_tasks_add_subjects(const struct facts_request *request)
{
	struct stored_tasks tasks = { 0 };
	struct catalog *catalog = request->catalog;
	struct error *err =
		stored_tasks_load(request->lookup, catalog, request->query, request->process,
				  request->past ? request->query->window.since_us : request->at_us,
				  request->at_us, &tasks);
	AUTO(map_clear) struct map by_id = { 0 };
	FOR_EACH(task, &tasks)
		if (!task->ended_us)
			*MAP_GET(&by_id, task->group.id, const struct stored_task *) = task;
	FOR_EACH(task, &tasks) {
		const struct task_group *group = &task->group;
		bool holds =
			request->present && (!task->ended_us || task->ended_us > request->at_us);
		// With no rule to say so, a lone connection may carry logs, and be owed nothing.
		if ((!holds && !request->past) || (state_is_connection(group->state) &&
						   group->count == 1 && !task->wait.is_certain))
			continue;
		struct subject subject = {
			catalog,
			task->thread,
			group->stack,
			group->state,
			task->wait,
			.policy = catalog_policy(catalog, task->thread,
						 task->thread->process->command, group->stack),
			.at_us = holds ? request->at_us : group->checked_us,
			.ended_us = task->ended_us,
			.has_watches = true,
			.latency.recheck_parts = 1,
			.task = *group,
		};
		if (group->call_depth)
			PUSH(&subject.facts.calls,
			     { group->start_us, 0, group->stack, (size_t)group->call_depth });
		add_ends(&subject, task->ended_us ? &(struct map){ 0 } : &by_id, catalog);
		PUSH(holds ? request->present : request->past, subject);
	}
	free(tasks.items);
	return err;
}

struct error *stored_tasks_add_queues(const struct facts_request *request, struct queues *out)
{
	sqlite3_stmt *row;
	struct error *err = lookup_prepare(request->lookup, select_tasks, &row);
	if (!err)
		sql_bind(row, "iii", request->process, request->at_us, request->at_us);
	while (!err && request->present && sql_next(row, &err)) {
		const struct state *state = lookup_state(request->lookup, column_bounded(row, 8));
		if (state_is_queue(state))
			PUSH(out, { lookup_process(request->lookup, request->process),
				    state->peer.address, MAX(column_bounded(row, 9), 1) });
	}
	return err;
}
