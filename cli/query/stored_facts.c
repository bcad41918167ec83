#include "cli/query/stored_facts.h"
#include "common/text.h"

// The threads of a process that exits go one by one, so those that went with it still count.
#define EXIT_SLACK_US (200 * MILLISECOND_US)

static const char select_threads[] =
	"SELECT id, stack, state, at_us, ifnull(exited_us, 0) FROM thread JOIN latest ON thread = "
	"id"
	" WHERE process = ?1 AND (exited_us IS NULL OR exited_us >= ?2)";

// When the set of facts that held at ?2 ended, where 0 is that it still holds.
static const char select_set[] =
	"SELECT ifnull(min(ended_us), 0) FROM evidence WHERE thread = ?1 AND ended_us > ?2";

// Only sets with a fact that may have been old enough, by ?4.
static const char select_ends[] =
	"SELECT DISTINCT ended_us FROM evidence WHERE thread = ?1 AND ended_us BETWEEN ?2 AND ?3"
	" AND ended_us - start_us >= ?4 AND kind IN ('call', 'wait')";

static const char select_facts[] =
	"SELECT e.kind, e.start_us, observed_us, visit_us, stack, state, depth, kept_depth, count,"
	"  hits, time_us, run.kind = 'sample',"
	"  NOT EXISTS (SELECT 1 FROM counter WHERE run = e.run AND name = 'watches_refused')"
	" FROM evidence e JOIN run ON run.id = e.run WHERE thread = ?1 AND ended_us = ?2";

static const char select_title[] =
	"SELECT text FROM title WHERE process = ?1 AND at_us < ?2 ORDER BY at_us DESC LIMIT 1";

struct loader {
	const struct facts_request *request;
	sqlite3_stmt *set, *ends, *facts, *title;
	struct error *err;
};

// A database from elsewhere may hold any number.
static int64_t column(sqlite3_stmt *row, int index)
{
	return MAX(0, MIN(sqlite3_column_int64(row, index), WINDOW_ALL.until_us));
}

static void read_fact(const struct loader *loader, struct facts *facts)
{
	sqlite3_stmt *row = loader->facts;
	const char *kind = sql_text(row, 0);
	int64_t start_us = column(row, 1), observed_us = column(row, 2);
	int64_t count = column(row, 8), hits = column(row, 9), time_us = column(row, 10);
	const struct stack *stack = lookup_stack(loader->request->lookup, column(row, 4));
	const struct state *state = lookup_state(loader->request->lookup, column(row, 5));
	if (text_equal(kind, "call"))
		PUSH(&facts->calls, (struct call_fact){ start_us, observed_us, stack,
							column(row, 6), count, hits });
	else if (text_equal(kind, "wait"))
		facts->wait = (struct wait_fact){ start_us, observed_us, stack, state, count };
	else if (text_equal(kind, "awake"))
		facts->awake = (struct awake_fact){ start_us, observed_us, time_us, count + hits };
	else if (text_equal(kind, "quiet"))
		facts->quiet = (struct quiet_fact){ start_us };
	else if (text_equal(kind, "repeat"))
		facts->repeat = (struct repeat_fact){ start_us, count, hits, true };
	else if (text_equal(kind, "home"))
		PUSH(&facts->homes,
		     (struct home_fact){ start_us, column(row, 3), stack, state, column(row, 6),
					 column(row, 7), count, time_us, hits });
}

static void load_facts(struct loader *loader, struct subject *subject)
{
	sql_bind(loader->facts, "ii", subject->thread->id, subject->ended_us);
	while (sql_next(loader->facts, &loader->err)) {
		if (column(loader->facts, 1) <= subject->at_us)
			read_fact(loader, &subject->facts);
		subject->is_burst = column(loader->facts, 11);
		subject->has_watches = column(loader->facts, 12);
	}
}

// The newest capture says nothing about an earlier moment.
static bool take_stack_from_facts(struct loader *loader, struct subject *subject)
{
	const struct facts *facts = &subject->facts;
	if (facts->wait.start_us) {
		subject->stack = facts->wait.stack;
		subject->state = facts->wait.state;
	} else if (facts->calls.count) {
		subject->stack = facts->calls.items[0].stack;
		subject->state =
			catalog_state(loader->request->catalog, &(struct state){ "running" });
	}
	return facts->wait.start_us || facts->calls.count;
}

static void load_policy(struct loader *loader, struct subject *subject)
{
	struct catalog *catalog = loader->request->catalog;
	subject->title = subject->thread->process->command;
	sql_bind(loader->title, "ii", loader->request->process, subject->at_us);
	while (sql_next(loader->title, &loader->err))
		subject->title = catalog_text(catalog, sql_text(loader->title, 0));
	subject->policy = catalog_policy(catalog, subject->thread, subject->title, subject->stack);
	subject->title = catalog_command(catalog, subject->title);
}

static void add_subject(struct loader *loader, struct subject subject, bool is_newest,
			struct subjects *out)
{
	load_facts(loader, &subject);
	if ((!is_newest && !take_stack_from_facts(loader, &subject)) ||
	    !query_wants_stack(loader->request->query, subject.stack)) {
		subject_clear(&subject);
		return;
	}
	subject.wait = catalog_wait(loader->request->catalog, subject.stack, subject.state);
	load_policy(loader, &subject);
	PUSH(out, subject);
}

static void add_past(struct loader *loader, struct subject subject, int64_t exited_us)
{
	const struct facts_request *request = loader->request;
	load_policy(loader, &subject);
	int64_t own_us = subject.policy.threshold_us;
	sql_bind(loader->ends, "iiii", subject.thread->id, MAX(request->query->window.since_us, 1),
		 request->at_us, own_us ? MIN(own_us, request->shortest_us) : request->shortest_us);
	while (sql_next(loader->ends, &loader->err)) {
		subject.at_us = subject.ended_us = column(loader->ends, 0);
		add_subject(loader, subject, false, request->past);
	}
	subject.at_us = exited_us;
	subject.ended_us = 0;
	if (exited_us)
		add_subject(loader, subject, true, request->past);
}

static void add_thread(struct loader *loader, sqlite3_stmt *row)
{
	const struct facts_request *request = loader->request;
	struct subject subject = {
		.catalog = request->catalog,
		.latency = { 1500 * MILLISECOND_US, 8 },
		.thread = lookup_thread(request->lookup, column(row, 0)),
		.stack = lookup_stack(request->lookup, column(row, 1)),
		.state = lookup_state(request->lookup, column(row, 2)),
		.at_us = request->at_us,
		.has_watches = true,
	};
	if (!query_wants_thread(request->query, subject.thread))
		return;
	int64_t exited_us = column(row, 4);
	bool alive =
		!exited_us || exited_us > request->at_us - (request->exited ? EXIT_SLACK_US : 0);
	alive &= request->present != NULL;
	if (request->past)
		add_past(loader, subject, alive || exited_us > request->at_us ? 0 : exited_us);
	if (!alive)
		return;
	sql_bind(loader->set, "ii", subject.thread->id, request->at_us);
	while (sql_next(loader->set, &loader->err))
		subject.ended_us = column(loader->set, 0);
	// A live recording moves on while it is being read.
	bool is_newest = !subject.ended_us && column(row, 3) <= request->at_us + 2 * SECOND_US;
	add_subject(loader, subject, is_newest, request->present);
}

struct error *stored_facts_load(sqlite3 *db, const struct facts_request *request)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *threads = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *set = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *ends = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *facts = NULL;
	AUTO(sqlite3_finalize) sqlite3_stmt *title = NULL;
	struct error *err = sql_prepare(db, select_threads, &threads);
	err = err ? err : sql_prepare(db, select_set, &set);
	err = err ? err : sql_prepare(db, select_ends, &ends);
	err = err ? err : sql_prepare(db, select_facts, &facts);
	err = err ? err : sql_prepare(db, select_title, &title);
	if (err)
		return err;
	struct loader loader = { request, set, ends, facts, title };
	sql_bind(threads, "ii", request->process,
		 request->past ? request->query->window.since_us : request->at_us - EXIT_SLACK_US);
	while (sql_next(threads, &loader.err))
		add_thread(&loader, threads);
	return loader.err;
}
