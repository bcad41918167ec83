#include "cli/query/stored_facts.h"
#include "cli/query/slack.h"
#include "common/store/fact_reader.h"

static const char select_threads[] =
	"SELECT id, stack, state, at_us, ifnull(exited_us, 0), run FROM thread"
	" JOIN latest ON thread = id"
	" WHERE process = ?1 AND (exited_us IS NULL OR exited_us >= ?2)";

#define SETS(table) "SELECT end_us, start_us FROM " table " WHERE thread = ?1"
#define EPISODES SETS("call_fact") " UNION ALL " SETS("wait_fact") " UNION ALL " SETS("retry_fact")

// When the set of facts that held at ?2 ended, where 0 is that it still holds.
static const char select_set[] =
	"SELECT ifnull(min(end_us), 0) FROM (" EPISODES
	" UNION ALL " SETS("awake_fact") " UNION ALL " SETS("home_fact") ") WHERE end_us > ?2";

// Only sets with a fact that may have been old enough, by ?4.
static const char select_ends[] =
	"SELECT DISTINCT end_us FROM (" EPISODES ")"
	" WHERE end_us BETWEEN ?2 AND ?3 AND end_us - start_us >= ?4 ORDER BY end_us";

static const char select_run[] =
	"SELECT kind = 'sample',"
	"  NOT EXISTS (SELECT 1 FROM counter WHERE counter.run = id AND name = 'watches_refused'),"
	"  repeat_us, recheck_parts FROM run LEFT JOIN latency ON latency.run = id WHERE id = ?";

static const char select_title[] =
	"SELECT text FROM title WHERE process = ?1 AND at_us < ?2 ORDER BY at_us DESC LIMIT 1";

struct loader {
	const struct facts_request *request;
	struct fact_reader *reader;
	sqlite3_stmt *threads, *set, *ends, *run, *title;
	struct error *err;
};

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
	int64_t run = fact_reader_read(loader->reader, subject.thread->id, subject.ended_us,
				       subject.at_us, 0, &subject.facts, &loader->err);
	sqlite3_stmt *row = loader->run;
	sql_bind(row, "i", run ? run : column_bounded(loader->threads, 5));
	while (sql_next(row, &loader->err)) {
		subject.is_burst = column_bounded(row, 0);
		subject.has_watches = column_bounded(row, 1);
		subject.latency =
			(struct latency){ column_bounded(row, 2), MAX(column_bounded(row, 3), 1) };
	}
	// The newest capture says nothing about an earlier moment.
	const struct facts *facts = &subject.facts;
	if (!is_newest && facts->wait.start_us) {
		subject.stack = facts->wait.stack;
		subject.state = facts->wait.state;
	} else if (!is_newest) {
		subject.stack = facts->calls.count ? facts->calls.items[0].stack : NULL;
		subject.state =
			catalog_state(loader->request->catalog, &(struct state){ "running" });
	}
	if (!subject.stack || !query_wants_stack(loader->request->query, subject.stack)) {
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
		subject.at_us = subject.ended_us = column_bounded(loader->ends, 0);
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
		.latency.recheck_parts = 1,
		.thread = lookup_thread(request->lookup, column_bounded(row, 0)),
		.stack = lookup_stack(request->lookup, column_bounded(row, 1)),
		.state = lookup_state(request->lookup, column_bounded(row, 2)),
		.at_us = request->at_us,
		.has_watches = true,
	};
	if (!query_wants_thread(request->query, subject.thread))
		return;
	int64_t exited_us = column_bounded(row, 4);
	bool alive =
		!exited_us || exited_us > request->at_us - (request->exited ? EXIT_SLACK_US : 0);
	alive &= request->present != NULL;
	if (request->past)
		add_past(loader, subject, alive || exited_us > request->at_us ? 0 : exited_us);
	if (!alive)
		return;
	sql_bind(loader->set, "ii", subject.thread->id, request->at_us);
	while (sql_next(loader->set, &loader->err))
		subject.ended_us = column_bounded(loader->set, 0);
	// A live recording moves on while it is being read.
	bool is_newest = !subject.ended_us && column_bounded(row, 3) <= request->at_us + NOTICE_US;
	add_subject(loader, subject, is_newest, request->present);
}

struct error *stored_facts_load(const struct facts_request *request)
{
	struct loader loader = { request };
	struct lookup *lookup = request->lookup;
	struct error *err = lookup_fact_reader(lookup, &loader.reader);
	err = err ? err : lookup_prepare(lookup, select_threads, &loader.threads);
	err = err ? err : lookup_prepare(lookup, select_set, &loader.set);
	err = err ? err : lookup_prepare(lookup, select_ends, &loader.ends);
	err = err ? err : lookup_prepare(lookup, select_run, &loader.run);
	loader.err = err ? err : lookup_prepare(lookup, select_title, &loader.title);
	int64_t since_us =
		request->past ? request->query->window.since_us : request->at_us - EXIT_SLACK_US;
	if (!loader.err)
		sql_bind(loader.threads, "ii", request->process, since_us);
	while (!loader.err && sql_next(loader.threads, &loader.err))
		add_thread(&loader, loader.threads);
	return loader.err;
}
