#include "cli/verdict/bystanders.h"
#include "cli/verdict/ends.h"
#include "common/map.h"

// The last watch by ?3 of the process with id ?2, in the boot of process ?1, unless it had exited.
static const char select_holder[] =
	"SELECT holder.id, min(ifnull(end_us, alive_us), ?4) FROM process waiter"
	" JOIN process holder ON holder.boot_id = waiter.boot_id AND holder.pid = ?2"
	" JOIN watch ON watch.process = holder.id JOIN run ON run.id = watch.run"
	" WHERE waiter.id = ?1 AND watch.start_us <= ?3 AND ifnull(holder.exited_us, ?3) >= ?3"
	" ORDER BY watch.start_us DESC LIMIT 1";

struct search {
	sqlite3 *db;
	struct facts_request request;
	struct map threads, pids; // Those that have been loaded.
};

static bool add_new(struct map *seen, int64_t id)
{
	return !MAP_FIND(seen, id) && MAP_ADD(seen, id, bool);
}

static struct error *add_threads(struct search *search, int64_t process, int64_t at_us)
{
	struct subjects loaded = { 0 }, *subjects = search->request.present;
	struct facts_request request = search->request;
	request.process = process;
	request.at_us = at_us;
	request.present = &loaded;
	struct error *err = stored_facts_load(search->db, &request);
	size_t first = subjects->count;
	FOR_EACH(subject, &loaded) {
		subject->is_bystander = true;
		if (add_new(&search->threads, subject->thread->id))
			PUSH(subjects, *subject);
		else
			subject_clear(subject);
	}
	free(loaded.items);
	return err ? err : ends_load(search->db, request.lookup, request.catalog, subjects, first);
}

static struct error *add_process(struct search *search, const struct subject *waiter, pid_t pid,
				 int64_t until_us)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct error *err = sql_prepare(search->db, select_holder, &row);
	if (err)
		return err;
	sql_bind(row, "idii", waiter->thread->process->id, pid, waiter->at_us, until_us);
	if (!sql_next(row, &err))
		return err;
	return add_threads(search, sqlite3_column_int64(row, 0),
			   MAX(sqlite3_column_int64(row, 1), 0));
}

struct error *bystanders_load(sqlite3 *db, const struct facts_request *request)
{
	struct subjects *subjects = request->present;
	const struct query everything = { .window = request->query->window };
	struct search search = {
		db, { request->lookup, request->catalog, &everything, .present = subjects }
	};
	bool is_filtered = request->query->thread || request->query->tid || request->query->focus;
	FOR_EACH(subject, subjects) {
		add_new(&search.threads, subject->thread->id);
		if (!is_filtered)
			add_new(&search.pids, subject->thread->process->pid);
	}
	struct error *err = NULL;
	for (size_t i = 0; i < subjects->count; i++) {
		const struct subject waiter = subjects->items[i]; // The array grows.
		FOR_EACH(end, &waiter.ends)
			if (!err && end->pid && add_new(&search.pids, end->pid))
				err = add_process(&search, &waiter, end->pid,
						  everything.window.until_us);
	}
	map_clear(&search.threads);
	map_clear(&search.pids);
	return err;
}
