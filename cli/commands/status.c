#include "cli/commands/session.h"
#include "cli/query/inventory.h"
#include "cli/render/table.h"
#include "cli/views/summary.h"
#include "common/sizes.h"
#include "common/times.h"
#include <inttypes.h>
#include <sys/stat.h>

enum {
	MOST_PROCESSES = 20
};

static struct settings {
	bool all;
} settings;

static const struct flag flags[] = {
	{ "all", NULL, "List every process, however many", &flag_switch,
	  offsetof(struct settings, all), 'a' },
	{ 0 },
};

static int64_t database_bytes(const char *path)
{
	AUTO(free) char *log = xasprintf("%s-wal", path);
	struct stat st;
	int64_t bytes = stat(path, &st) == 0 ? st.st_size : 0;
	return bytes + (stat(log, &st) == 0 ? st.st_size : 0);
}

static int64_t samples_taken(const struct effort *effort)
{
	return effort->kept + effort->asleep + effort->perf + effort->ptrace + effort->lost;
}

static double cpu_percent(const struct effort *effort)
{
	return 100 * (double)effort->cpu_us / (double)MAX(effort->run_us, 1);
}

static struct table *process_table(const struct inventory *inventory, size_t limit)
{
	static const struct column columns[] = {
		{ "PID", "pid", COLUMN_RIGHT },
		{ "PROCESS", "name", COLUMN_SHRINKS },
		{ "STATE", "state" },
		{ "FROM", "since" },
		{ "TO", "until" },
		{ "SAMPLED", "seconds", COLUMN_RIGHT | COLUMN_OPTIONAL },
		{ "COMMAND", "command", COLUMN_SHRINKS | COLUMN_KEEPS_START | COLUMN_OPTIONAL,
		  STYLE_DIM },
		{ NULL, "host" },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < MIN(inventory->processes.count, limit); i++) {
		const struct recorded_process *row = &inventory->processes.items[i];
		TABLE_ADD(table, CELL(ID, row->process->pid), TEXT_CELL(row->process->name),
			  row->is_live ? STYLED_CELL("recording", STYLE_GREEN)
				       : TEXT_CELL(row->exited ? "exited" : "recorded"),
			  CELL(TIME, row->window.since_us), CELL(TIME, row->window.until_us),
			  CELL(DURATION, row->watched_us), TEXT_CELL(row->process->command),
			  TEXT_CELL(row->process->host));
	}
	return table;
}

static void print_json(const struct session *session, const struct inventory *inventory)
{
	struct window window = session->query.window;
	AUTO(json_object_put) json_object *document = document_new(window, &inventory->coverage);
	AUTO(table_free) struct table *processes = process_table(inventory, SIZE_MAX);
	document_set(document, "database", document_text(session->source->name));
	document_set(document, "database_bytes",
		     json_object_new_int64(database_bytes(session->source->name)));

	static const struct column columns[] = {
		{ .key = "pid" }, { .key = "capture" }, { .key = "rate_hz" }, { .key = "since" }
	};
	AUTO(table_free) struct table *recorders = table_new(columns, ARRAY_SIZE(columns));
	FOR_EACH(recorder, &inventory->recorders)
		TABLE_ADD(recorders, CELL(ID, recorder->pid), TEXT_CELL(recorder->capture),
			  CELL(NUMBER, recorder->rate_hz), CELL(TIME, recorder->start_us));
	document_set(document, "recorders", table_json(recorders));
	document_set(document, "processes", table_json(processes));
	document_set(document, "failure", document_text(inventory->failure.cause));
	const struct effort *effort = &inventory->effort;
	json_object *routes = json_object_new_object();
	document_set(routes, "kept", json_object_new_int64(effort->kept));
	document_set(routes, "asleep", json_object_new_int64(effort->asleep));
	document_set(routes, "perf", json_object_new_int64(effort->perf));
	document_set(routes, "ptrace", json_object_new_int64(effort->ptrace));
	document_set(document, "samples", json_object_new_int64(samples_taken(effort)));
	document_set(document, "routes", routes);
	document_set(document, "lost", json_object_new_int64(effort->lost));
	document_set(document, "cut", json_object_new_int64(effort->cut));
	document_set(document, "dropped", json_object_new_int64(effort->dropped));
	document_set(document, "ticks", json_object_new_int64(effort->ticks));
	document_set(document, "late_ticks", json_object_new_int64(effort->late_ticks));
	document_set(document, "stopped_seconds", document_seconds((double)effort->stopped_us));
	document_set(document, "longest_stop_seconds",
		     document_seconds((double)effort->longest_stop_us));
	document_set(document, "pmpd_cpu_seconds", document_seconds((double)effort->cpu_us));
	document_set(document, "pmpd_cpu_percent", document_number(cpu_percent(effort)));
	document_print(document);
}

static struct page *label(struct page *page, const char *text)
{
	page_add(page, STYLE_BOLD, "%-10s", text);
	return page;
}

static void draw_effort(struct page *page, const struct effort *effort)
{
	page_add_wrapped(label(page, "Samples"), STYLE_PLAIN,
			 "%" PRId64 " taken, %" PRId64 " lost, %" PRId64 " cut; %" PRId64
			 " of %" PRId64 " ticks late",
			 samples_taken(effort), effort->lost, effort->cut, effort->late_ticks,
			 effort->ticks);
	page_add_wrapped(label(page, "Routes"), STYLE_PLAIN,
			 "%" PRId64 " kept, %" PRId64 " read asleep, %" PRId64 " by perf, %" PRId64
			 " by ptrace",
			 effort->kept, effort->asleep, effort->perf, effort->ptrace);
	if (effort->dropped)
		page_add_wrapped(label(page, "Dropped"), STYLE_RED,
				 "%" PRId64 " samples could not be stored; see the log of pmpd",
				 effort->dropped);
	if (effort->stopped_us)
		page_add_wrapped(label(page, "Stopped"), STYLE_PLAIN,
				 "%s in all, one thread at a time; the longest stop was %s",
				 duration_format(effort->stopped_us).text,
				 duration_format(effort->longest_stop_us).text);
	else
		page_add_wrapped(label(page, "Stopped"), STYLE_PLAIN, "never");
	page_add_wrapped(label(page, "pmpd CPU"), STYLE_PLAIN, "%s, or %.2f%% of one core",
			 duration_format(effort->cpu_us).text, cpu_percent(effort));
}

static void print_text(const struct session *session, const struct inventory *inventory,
		       size_t limit)
{
	const char *path = session->source->name;
	AUTO(page_free) struct page *page = page_for_stdout();
	AUTO(table_free) struct table *processes = process_table(inventory, limit);
	AUTO(free) char *file = xasprintf("%s, %s", path, size_format(database_bytes(path)).text);
	if (inventory->processes.count)
		summary_draw_window(label(page, "Database"), file, session->query.window,
				    &inventory->coverage);
	else
		page_add_wrapped(label(page, "Database"), STYLE_PLAIN, "%s, nothing recorded",
				 file);

	FOR_EACH(recorder, &inventory->recorders)
		page_add_wrapped(label(page, "Recorder"), STYLE_GREEN,
				 "pmpd %d%s, at up to %g Hz with --capture %s, since %s",
				 recorder->pid, recorder->is_host ? " on the whole host" : "",
				 recorder->rate_hz, recorder->capture ? recorder->capture : "?",
				 time_format_local(recorder->start_us).text);
	if (inventory->failure.cause)
		page_add_wrapped(label(page, "Failing"), STYLE_RED,
				 "samples cannot be stored now: %s", inventory->failure.cause);
	else if (!inventory->recorders.count)
		page_add_wrapped(label(page, "Recorder"), STYLE_YELLOW,
				 inventory->any_recorder
					 ? "pmpd is running, but not recording any of these"
					 : "none is running");

	if (inventory->effort.ticks)
		draw_effort(page, &inventory->effort);
	if (inventory->processes.count)
		page_skip_line(page);
	table_draw(processes, page);
	if (inventory->processes.count > limit)
		page_add_wrapped(page, STYLE_DIM, "... and %zu more; --all shows them",
				 inventory->processes.count - limit);
	page_print(page);
}

static struct error *run(struct invocation *call)
{
	AUTO(session_close) struct session *session = NULL;
	AUTO(inventory_free) struct inventory *inventory = NULL;
	struct session_plan plan = { .allow_empty = !call->query.targets.count };
	struct error *err = session_open(call, &plan, &session);
	if (err)
		return err;
	if (!call->since_us && !call->at_us)
		session->query.window.since_us =
			MIN(session->extent.since_us, session->query.window.until_us);
	if (!invocation_has_time(call))
		session->query.window = session->extent;
	err = inventory_load(session->source, &session->query, &inventory);
	if (err)
		return err;
	if (call->json)
		print_json(session, inventory);
	else
		print_text(session, inventory, settings.all ? SIZE_MAX : MOST_PROCESSES);
	return NULL;
}

const struct command command_status = {
	.name = "status",
	.operands = "[TARGET...]",
	.summary = "Show what is and was recorded, and what that cost",
	.examples = {
		{ "pmp status", "Everything in the database" },
		{ "pmp status nginx --since 1h", "What recording nginx has cost lately" },
	},
	.takes = TAKES_TARGET | TAKES_DB | TAKES_WINDOW | TAKES_JSON,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
