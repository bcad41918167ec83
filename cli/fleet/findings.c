#include "cli/fleet/findings.h"
#include "cli/views/stuck/explain.h"
#include "common/hash.h"

#define RECENT_US (5 * MINUTE_US)
#define FORGOTTEN_US (7 * DAY_US) // A host that has been silent for so long is no longer missed.

static const int64_t ladder_s[] = { 1, 2, 3, 5, 10, 30, 60, 300, 1800 };

static void encode(struct buffer *text, struct outbox *outbox, const struct finding *finding,
		   int64_t cause)
{
	const struct subject *subject = finding->subject;
	const struct process *process = subject->thread->process;
	fields_add(text, "iidssdssddddiiiddi", outbox_add_stack(outbox, finding->stack, 0),
		   outbox_add_state(outbox, subject->state), process->pid, process->name,
		   process->command, subject->thread->tid, subject->thread->name, subject->title,
		   finding->verdict, finding->severity, finding->observed, finding->ended,
		   finding->window.since_us, finding->window.until_us, (int64_t)finding->blamed,
		   finding->waits_for_pid, finding->waits_for_tid, cause);
	struct sentences sentences = explain_finding(finding);
	FOR_EACH_SENTENCE(sentence, &sentences)
		fields_add(text, "s", sentence);
	free(sentences.text);
	fields_add(text, "\n");
}

// Returns whether anything was stuck.
static bool add_rung(struct push *push, struct buffer *rows, struct outbox *outbox,
		     const struct report *report, int64_t threshold_us)
{
	AUTO(buffer_clear) struct buffer text = { 0 };
	size_t before = rows->length;
	int64_t threads = 0;
	FOR_EACH(finding, &report->findings) {
		threads += !finding->ended;
		if (!finding->ended)
			continue;
		encode(&text, outbox, finding, 0);
		push_begin_row(push, rows);
		fields_add(
			rows, "iiidds\n", threshold_us,
			(int64_t)hash_word(finding->subject->thread->id, finding->window.until_us) |
				1,
			finding->window.until_us, 0, 0, text.text);
		buffer_clear_auto(&text);
	}

	// Those that are stuck, and their causes even if healthy. A cause is known by its place
	// plus one.
	const struct findings *findings = &report->findings;
	AUTO(free) int64_t *places = xcalloc(findings->count, sizeof *places);
	int64_t count = 0;
	FOR_EACH(finding, findings)
		if (!report->evidence.exited && !finding->ended && finding_is_stuck(finding))
			places[finding - findings->items] =
				places[finding_root(finding) - findings->items] = 1;
	for (size_t i = 0; i < findings->count; i++)
		places[i] = places[i] ? ++count : 0;
	FOR_EACH(finding, findings)
		if (places[finding - findings->items])
			encode(&text, outbox, finding,
			       finding->cause ? places[finding->cause - findings->items] : 0);

	bool any = rows->length > before || text.length;
	push_begin_row(push, rows);
	fields_add(rows, "idiiis\n", threshold_us, 0, report->evidence.at_us,
		   report->evidence.watched.length_us, report->evidence.exited ? 0 : threads,
		   text.text);
	return any;
}

struct error *findings_push(struct push *push, int64_t since_us)
{
	struct query query = { .rules = push->rules };
	struct error *err = push->local->extent(push->local, &query, &query.window);
	query.window.since_us = MIN(since_us, query.window.until_us - RECENT_US);
	AUTO(buffer_clear) struct buffer rows = { 0 };
	AUTO(report_free) struct report *report = NULL;
	bool any = true;
	for (size_t i = 0; i < ARRAY_SIZE(ladder_s) && !err; i++) {
		AUTO(outbox_clear) struct outbox outbox = { 0 };
		struct report_options options = { .thresholds = { ladder_s[i] * SECOND_US },
						  .episodes = true,
						  .loops = true };
		// What is not stuck at one threshold is not at a higher one.
		if (any) {
			report_free(TAKE(report));
			err = report_load(push->local, &query, &options, &report);
		}
		any = !err && add_rung(push, &rows, &outbox, report, options.thresholds.stuck_us);
		err = err ? err : client_insert(push->client, "pmp_text", &outbox.rows);
	}
	return err ? err : client_insert(push->client, "pmp_finding", &rows);
}

struct keys {
	int64_t stack, state;
	size_t cause; // Its index plus one, or 0.
};

struct fetch {
	const struct query *query;
	const struct thresholds *thresholds;
	struct report *report;
	struct inbox inbox;
	VEC(struct keys) keys; // For each finding.
};

static void decode(struct fetch *fetch, const char *host, char *row, size_t first)
{
	struct report *report = fetch->report;
	struct keys keys = { .stack = fields_next_number(&row) };
	keys.state = fields_next_number(&row);

	struct process process = { .host = host, .pid = (pid_t)fields_next_number(&row) };
	process.name = fields_next_text(&row);
	process.command = fields_next_text(&row);
	process.id = (int64_t)hash_text(hash_text(HASH(process.pid), host), process.name);
	struct thread thread = { .process = catalog_process(report->catalog, &process),
				 .tid = (pid_t)fields_next_number(&row) };
	thread.name = fields_next_text(&row);
	thread.id = (int64_t)hash_word(process.id, thread.tid);

	struct subject subject = { .thread = catalog_thread(report->catalog, &thread) };
	const char *pushed_title = fields_next_text(&row);
	subject.title = catalog_command(report->catalog, pushed_title);
	struct finding finding = { .verdict = (uint64_t)fields_next_number(&row) % VERDICT_COUNT };
	finding.severity = (uint64_t)fields_next_number(&row) % SEVERITY_UNKNOWN;
	finding.observed = fields_next_number(&row);
	finding.ended = fields_next_number(&row);
	finding.window.since_us = fields_next_time(&row);
	finding.window.until_us = subject.at_us = fields_next_time(&row);
	finding.blamed = fields_next_time(&row);
	finding.waits_for_pid = (pid_t)fields_next_number(&row);
	finding.waits_for_tid = (pid_t)fields_next_number(&row);
	size_t cause = fields_next_time(&row);
	keys.cause = cause ? first + cause : 0;
	while (row) {
		// A host may have pushed its title whole, and quoted it.
		const char *sentence = fields_next_text(&row);
		const char *quote = subject.title ? strstr(sentence, pushed_title) : NULL;
		AUTO(free)
		char *shown = quote ? xasprintf("%.*s%s%s", (int)(quote - sentence), sentence,
						subject.title, quote + strlen(pushed_title))
				    : NULL;
		PUSH(&finding.pushed, catalog_text(report->catalog, shown ? shown : sentence));
	}
	inbox_want_stack(&fetch->inbox, keys.stack);
	inbox_want(&fetch->inbox, keys.state);
	PUSH(&report->evidence.subjects, subject);
	PUSH(&report->findings, finding);
	PUSH(&fetch->keys, keys);
}

static void note_host(struct report *report, struct host host)
{
	struct evidence *evidence = &report->evidence;
	coverage_add(&evidence->coverage,
		     (struct window){ host.at_us - host.watched_us, host.at_us });
	evidence->at_us = MAX(evidence->at_us, host.at_us);
	evidence->watched.length_us = MAX(evidence->watched.length_us, host.watched_us);
	evidence->watched.since_us = evidence->at_us - evidence->watched.length_us;
	FOR_EACH(known, &report->hosts)
		if (known->name == host.name) {
			*known = host.at_us > known->at_us ? host : *known;
			return;
		}
	PUSH(&report->hosts, host);
}

// One that is not wanted stays, as healthy, because it may be the cause of one that is.
static void complete(struct fetch *fetch, size_t index)
{
	struct report *report = fetch->report;
	struct finding *finding = &report->findings.items[index];
	struct subject *subject = &report->evidence.subjects.items[index];
	const struct keys *keys = &fetch->keys.items[index];
	finding->subject = subject;
	finding->stack = subject->stack = inbox_stack(&fetch->inbox, keys->stack);
	finding->blamed = MIN(finding->blamed, finding->stack->depth - 1);
	subject->state = inbox_state(&fetch->inbox, keys->state);
	subject->wait = catalog_wait(report->catalog, subject->stack, subject->state);
	if (keys->cause && keys->cause <= report->findings.count)
		finding->cause = &report->findings.items[keys->cause - 1];
	int64_t critical_us = fetch->thresholds->critical_us;
	const struct process *process = subject->thread->process;
	struct selectable facts = { process->pid, process->name, .command = process->command };
	bool certain_cycle = finding->verdict == VERDICT_DEADLOCK && finding->observed;
	bool is_young =
		!certain_cycle && window_length_us(finding->window) < fetch->thresholds->stuck_us;
	if (is_young || !query_wants_process(fetch->query, &facts) ||
	    !query_wants_thread(fetch->query, subject->thread) ||
	    !query_wants_stack(fetch->query, finding->stack)) {
		finding->verdict =
			subject->wait.activity == ACTIVITY_RUNNING ? VERDICT_BUSY : VERDICT_WAITING;
		finding->severity = SEVERITY_OK;
	} else if (finding_is_stuck(finding) && critical_us &&
		   window_length_us(finding->window) >= critical_us) {
		finding->severity = SEVERITY_CRITICAL;
	}
}

struct error *findings_fetch(struct client *client, const char *filter, const struct query *query,
			     const struct report_options *options, struct report *report)
{
	size_t rung = ARRAY_SIZE(ladder_s) - 1;
	while (rung && ladder_s[rung] * SECOND_US > options->thresholds.stuck_us)
		rung--;
	struct window window = query->window;
	AUTO(buffer_clear) struct buffer answer = { 0 };
	struct error *err = client_query(
		client, &answer,
		"SELECT host, episode, at_us, watched_us, threads, findings FROM pmp_finding FINAL"
		" WHERE threshold_us = %lld AND %s AND ((episode = 0 AND at_us > %lld) OR"
		" (episode != 0 AND %d AND at_us BETWEEN %lld AND %lld)) ORDER BY episode != 0, "
		"host, at_us",
		(long long)ladder_s[rung] * SECOND_US, filter,
		(long long)(window.until_us - FORGOTTEN_US), options->episodes,
		(long long)window.since_us, (long long)window.until_us);
	struct fetch fetch = { query, &options->thresholds, report, { report->catalog } };
	for (char *rest = answer.text, *row; !err && (row = fields_next_row(&rest));) {

		const char *host = catalog_text(report->catalog, fields_next_text(&row));
		bool is_episode = fields_next_number(&row);
		int64_t at_us = fields_next_time(&row), watched_us = fields_next_time(&row);
		size_t threads = fields_next_time(&row), first = report->findings.count;
		if (!is_episode)
			note_host(report, (struct host){ host, at_us, watched_us });
		for (char *list = fields_next_text(&row), *finding;
		     (finding = fields_next_row(&list));)
			decode(&fetch, host, finding, first);
		report->unlisted += threads - MIN(threads, report->findings.count - first);
	}
	err = err ? err : inbox_fetch(&fetch.inbox, client);
	for (size_t i = 0; !err && i < fetch.keys.count; i++)
		complete(&fetch, i);
	inbox_clear_auto(&fetch.inbox);
	free(fetch.keys.items);
	return err;
}
