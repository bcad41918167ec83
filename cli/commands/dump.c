#include "cli/commands/session.h"
#include "cli/render/frames.h"
#include "cli/verdict/stalls.h"
#include "cli/views/locals.h"
#include "cli/views/summary.h"
#include "cli/views/task_dump.h"
#include "cli/views/thread_dump.h"
#include "common/log.h"
#include "common/times.h"

static const char *caveat(const struct snapshot *snapshot)
{
	if (!snapshot->coverage.count)
		return "Nothing was sampled in this window. `pmp status` shows what was.";
	if (!snapshot->threads.count && !snapshot->tasks.count)
		return "No thread matches.";
	if (snapshot->typical)
		return "A thread that was moving shows its commonest stack around that time.";
	return snapshot->exited ? "The process has exited. These are its last stacks." : NULL;
}

static void print_text(const struct invocation *call, const struct session *session,
		       const struct snapshot *snapshot)
{
	AUTO(page_free) struct page *page = page_for_stdout();
	size_t count = snapshot->threads.count;
	int64_t age_us = clock_us(CLOCK_REALTIME) - snapshot->at_us;
	if (!session->is_temporary && !call->dumps.count)
		summary_draw_window(page, session->source->name, session->query.window,
				    &snapshot->coverage);
	if (count)
		page_add_wrapped(page, STYLE_BOLD, "%zu thread%s at %s (%s ago)", count,
				 count == 1 ? "" : "s", time_format_local(snapshot->at_us).text,
				 duration_format(age_us).text);
	if (caveat(snapshot))
		page_add_wrapped(page, STYLE_YELLOW, "%s", caveat(snapshot));
	thread_dump_draw(snapshot, page);
	task_dump_draw(snapshot, page);
	locals_draw_advice(snapshot, page);

	const struct module *unnamed = NULL;
	AUTO(map_clear) struct map processes = { 0 };
	FOR_EACH(seen, &snapshot->threads) {
		unnamed = unnamed && unnamed->is_elf ? unnamed : unnamed_module(seen->stack);
		MAP_GET(&processes, seen->thread->process->id, bool);
	}
	if (unnamed && unnamed->is_elf) {
		AUTO(free) char *remedy = unnamed_remedy(unnamed);
		page_skip_line(page);
		page_add_wrapped(page, STYLE_YELLOW, "Some functions have no name: %s.", remedy);
	}
	summary_draw_notices(page, session->source, &processes);
	page_print(page);
}

// By the end of an export, what it was made for may be over.
static struct error *move_to_incident(struct session *session)
{
	AUTO(stalls_free) struct stalls *stalls = NULL;
	struct criteria criteria = { .options.thresholds.stuck_us = DEFAULT_THRESHOLD_US };
	struct error *err = stalls_load(session->source, &session->query, &criteria, &stalls);
	if (err)
		return err;
	const struct finding *longest = NULL;
	FOR_EACH(stall, &stalls->incidents)
		if (!longest ||
		    window_length_us(stall->gravest->window) > window_length_us(longest->window))
			longest = stall->gravest;
	if (!longest || !longest->ended)
		return NULL;
	struct window stall = window_overlap(longest->window, session->query.window);
	session->query.window.until_us = stall.until_us - window_length_us(stall) / 2;
	log_notice("showing the middle of the longest stall; --at chooses another moment");
	return NULL;
}

static struct error *run(struct invocation *call)
{
	struct session_plan plan = { .recording = &(struct recording){ .duration_us = 0 },
				     .shows_idle = true };
	AUTO(session_close) struct session *session = NULL;
	AUTO(snapshot_free) struct snapshot *snapshot = NULL;
	struct error *err = session_open(call, &plan, &session);
	if (err)
		return err;
	if (call->at_us)
		session->query.window =
			(struct window){ call->at_us - DEFAULT_WINDOW_US, call->at_us };
	if (session->is_extract && !invocation_has_time(call))
		err = move_to_incident(session);
	err = err ? err : snapshot_load(session->source, &session->query, &snapshot);
	if (err)
		return err;
	snapshot->locals = TAKE(session->locals);
	if (!call->json) {
		print_text(call, session, snapshot);
		return NULL;
	}
	AUTO(json_object_put)
	json_object *document = document_new(session->query.window, &snapshot->coverage);
	document_set(document, "at", document_time(snapshot->at_us));
	document_set(document, "threads", thread_dump_json(snapshot));
	document_set(document, "tasks", task_dump_json(snapshot));
	document_print(document);
	return NULL;
}

const struct command command_dump = {
	.name = "dump",
	.operands = "[TARGET... | CORE | DUMP...]",
	.summary = "Show every thread's state and stack, with equal ones grouped",
	.examples = {
		{ "pmp dump 812", "Every thread of process 812, now" },
		{ "pmp dump mysqld --focus 'lock|mutex'", "Only stacks with such a function" },
		{ "pmp dump core.812 --locals", "From a core file, with the values of variables" },
		{ "pmp dump --at 03:00", "What the threads were doing then" },
	},
	.takes = TAKES_REPORT | TAKES_CORE | TAKES_LOCALS,
	.run = run,
};
