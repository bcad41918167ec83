#include "cli/commands/stuck.h"
#include "cli/formats/report/document.h"
#include "cli/query/listing.h"
#include "cli/query/past.h"
#include "cli/render/frames.h"
#include "cli/render/output.h"
#include "cli/views/chart.h"
#include "cli/views/lines.h"
#include "cli/views/overview.h"
#include "cli/views/ranked_rows.h"
#include "cli/views/stuck/incidents.h"
#include "cli/views/stuck/stuck.h"
#include "cli/views/summary.h"
#include "cli/views/task_dump.h"
#include "cli/views/thread_dump.h"
#include "common/times.h"
#include <fnmatch.h>

enum {
	PAGE_COLUMNS = 140,
	TOP_ROWS = 15,
	HOT_FUNCTIONS = 5,
	HOT_PERCENT = 2,
};

static struct settings {
	const char *output;
	int64_t threshold_us; // -1 if not given.
	struct texts folders;
	bool omits_source;
} settings = { .threshold_us = -1 };

static const struct flag flags[] = {
	{ "output", "FILE", "Where to write (default: standard output)", &flag_text,
	  offsetof(struct settings, output), 'o' },
	{ "threshold", "DURATION", "How long counts as stuck (default: 30s)", &flag_duration,
	  offsetof(struct settings, threshold_us) },
	{ "source-dir", "DIR", "Look for source files here; may be repeated", &flag_texts,
	  offsetof(struct settings, folders) },
	{ "no-source", NULL, "Leave all source text out of the page", &flag_switch,
	  offsetof(struct settings, omits_source) },
	{ 0 },
};

// If every thread was idle, where they waited is all that there is to show.
static struct error *load_profile(const struct session *session, struct query query,
				  struct profile **out)
{
	query.with_tasks = query.mode == MODE_WALL;
	struct error *err = profile_load(session->source, &query, out);
	if (err || (*out)->samples.count || query.mode != MODE_ACTIVE)
		return err;
	profile_free(TAKE(*out));
	query.mode = MODE_WALL;
	query.with_tasks = true;
	return profile_load(session->source, &query, out);
}

static struct error *draw_timeline(const struct session *session, const struct profile *whole,
				   const struct assessment *assessment, struct page *page)
{
	if (!whole->samples.count || whole->dumps ||
	    assessment->report->evidence.watched.is_instant)
		return NULL;
	struct query query = whole->query;
	query.window = window_overlap(query.window, session->extent);
	query.interval_us = timeline_choose_interval_us(window_length_us(query.window), CHART_ROWS);
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(restarts_clear) struct restarts restarts = { 0 };
	struct error *err = profile_load(session->source, &query, &profile);
	if (!err)
		err = services_load_restarts(session->source, profile->catalog, &query, &restarts);
	if (err)
		return err;
	AUTO(timeline_free) struct timeline *timeline = timeline_new(profile);
	chart_draw(timeline, assessment, &restarts, page);
	return NULL;
}

// By the end of the window, what the report is about may be over.
static struct error *draw_threads(const struct session *session,
				  const struct assessment *assessment, struct page *page)
{
	struct query query = session->query;
	struct window longest = { 0 };
	FOR_EACH(finding, &assessment->past) {
		struct window window = window_overlap((*finding)->window, query.window);
		longest = window_length_us(window) > window_length_us(longest) ? window : longest;
	}
	bool is_moved = !assessment->stuck.count && window_length_us(longest);
	if (is_moved)
		query.window.until_us = longest.until_us - window_length_us(longest) / 2;
	AUTO(snapshot_free) struct snapshot *snapshot = NULL;
	struct error *err = snapshot_load(session->source, &query, &snapshot);
	if (err || (!snapshot->threads.count && !snapshot->tasks.count))
		return err;
	page_add_wrapped(page, STYLE_DIM, "At %s%s. " MARK_LEGEND,
			 time_format_local(snapshot->at_us).text,
			 is_moved ? ", in the middle of the longest episode" : "");
	thread_dump_draw(snapshot, page);
	task_dump_draw(snapshot, page);
	return NULL;
}

// Of the user's functions that have the most time, heaviest first.
static void draw_hot_lines(const struct profile *profile, struct page *page)
{
	size_t count = catalog_function_count(profile->catalog);
	AUTO(free) double *weights_us = xcalloc(count + 1, sizeof *weights_us);
	AUTO(free) bool *chosen = xcalloc(count + 1, sizeof *chosen);
	FOR_EACH(sample, &profile->samples) {
		const struct frame *frame = sample_site(sample).frame;
		if (frame && frame->line)
			weights_us[frame->function->index] += sample->weight_us;
	}
	AUTO(ranking_free) struct ranking *lines = ranking_new(profile, BY_LINE, ORDER_SELF);
	struct lines_request request = { lines,
					 chosen,
					 settings.folders.items,
					 settings.folders.count,
					 .is_shared = true,
					 .omits_source = settings.omits_source };
	for (int shown = 0; shown < HOT_FUNCTIONS; shown++) {
		size_t top = 0;
		for (size_t i = 0; i < count; i++)
			top = weights_us[i] > weights_us[top] ? i : top;
		if (profile_percent(profile, weights_us[top]) < HOT_PERCENT)
			break;
		chosen[top] = true;
		lines_draw(&request, page);
		chosen[top] = false;
		weights_us[top] = 0;
	}
}

// By unit, unless those do not tell the processes apart.
static void draw_owners(const struct profile *profile, struct page *page)
{
	AUTO(ranking_free) struct ranking *units = ranking_new(profile, BY_UNIT, ORDER_SELF);
	AUTO(ranking_free) struct ranking *names = ranking_new(profile, BY_NAME, ORDER_SELF);
	struct ranking *shown = units->rows.count > 1 ? units : names;
	shown->rows.count = MIN(shown->rows.count, TOP_ROWS);
	ranked_rows_draw(shown, TOP_ROWS, page);
}

static char *title_of(const struct session *session, const struct profile *profile)
{
	AUTO(free) char *who = profile->samples.count ? summary_subject(profile, NULL) : NULL;
	struct tm date;
	char when[64] = "";
	if (localtime_r(&(time_t){ session->query.window.until_us / SECOND_US }, &date))
		strftime(when, sizeof when, ", %F %T %Z", &date);
	return xasprintf("pmp report: %s%s", who ?: session->source->name, when);
}

static struct error *write_report(const struct invocation *call, const struct session *session,
				  const struct assessment *assessment,
				  const struct profile *profile, FILE *file)
{
	AUTO(page_free) struct page *timeline = page_new(PAGE_COLUMNS);
	AUTO(page_free) struct page *threads = page_new(PAGE_COLUMNS);
	struct error *err = draw_timeline(session, profile, assessment, timeline);
	err = err ? err : draw_threads(session, assessment, threads);
	if (err)
		return err;

	const char *name = session->source->name;
	AUTO(page_free) struct page *head = page_new(0);
	AUTO(profile_free) struct profile *past = past_load(session->source, profile);
	overview_draw(head, profile, past);
	summary_draw_source(head, name, profile);

	AUTO(page_free) struct page *answer = page_new(0);
	AUTO(page_free) struct page *findings = page_new(PAGE_COLUMNS);
	AUTO(diagrams_clear) struct diagrams diagrams = diagrams_find(assessment);
	// Another tool's profile does not show what each thread waits for.
	if (!call->dumps.count || assessment->report->evidence.watched.dumped.count) {
		stuck_add_answer(assessment, answer);
		page_end_line(answer);
	}
	stuck_draw(assessment, findings);
	incidents_draw(assessment, findings);
	incidents_draw_stalls(assessment, findings);

	AUTO(page_free) struct page *top = page_new(PAGE_COLUMNS);
	AUTO(page_free) struct page *lines = page_new(PAGE_COLUMNS);
	AUTO(ranking_free) struct ranking *ranking = ranking_new(profile, BY_PLACE, ORDER_SELF);
	ranking->rows.count = MIN(ranking->rows.count, TOP_ROWS);
	if (profile->is_host)
		draw_owners(profile, top);
	ranked_rows_draw(ranking, TOP_ROWS, top);
	summary_draw_warnings(top, profile);
	draw_hot_lines(profile, lines);

	AUTO(profile_free) struct profile *sliced = NULL;
	struct query query = profile->query;
	query.interval_us =
		graph_interval_us(session->source, window_overlap(query.window, session->extent));
	if ((err = profile_load(session->source, &query, &sliced)))
		return err;
	AUTO(graph_free)
	struct graph *graph = graph_new(NULL, sliced, (const char *[]){ name, name });
	graph->source_folders = settings.folders;
	graph->omits_source = settings.omits_source;

	const struct report_section sections[] = {
		{ "findings", "Findings", answer, &diagrams, findings },
		{ "timeline", "Timeline", .text = timeline },
		{ "top", "Where the time goes", .text = top },
		{ "flame", "Flame graph", .graph = sliced->samples.count ? graph : NULL },
		{ "lines", "Hot source lines", .text = lines },
		{ "threads", "Threads and tasks", .text = threads },
	};
	AUTO(free) char *title = title_of(session, profile);
	report_write_html(file, title, head, sections, ARRAY_SIZE(sections));
	return NULL;
}

static struct error *run(struct invocation *call)
{
	if (!settings.output && isatty(STDOUT_FILENO))
		return error_remedy(error_usage("a report needs a file"), "Add -o incident.html.");
	if (settings.output && !fnmatch("*.@(png|jpg|jpeg|svg|pdf|json|db)", settings.output,
					FNM_EXTMATCH | FNM_CASEFOLD))
		return error_usage("a report is .html, not %s", strrchr(settings.output, '.'));

	AUTO(output_close) struct output *output = NULL;
	AUTO(session_close) struct session *session = NULL;
	AUTO(assessment_free) struct assessment *assessment = NULL;
	AUTO(stalls_free) struct stalls *stalls = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	struct error *err = listing_check_folders(settings.folders.items, settings.folders.count);
	if (!err)
		err = stuck_assess_window(call, settings.threshold_us, &session, &assessment,
					  &stalls);
	err = err ? err : load_profile(session, session->query, &profile);
	err = err ? err : output_open(settings.output, &output);
	err = err ? err : write_report(call, session, assessment, profile, output->file);
	if (err)
		return err;
	if (!call->core)
		summary_warn_if_empty(profile);
	return output_commit(output);
}

const struct command command_report = {
	.name = "report",
	.operands = "[TARGET... | CORE | DUMP...]",
	.summary = "Write one page about an incident, to attach to a ticket",
	.examples = {
		{ "pmp report 812 -o incident.html", "Process 812, now" },
		{ "pmp report --since 03:00 --until 03:20 -o night.html", "What happened then" },
		{ "pmp report core.812 -o incident.html", "From a core file" },
	},
	.takes = (TAKES_REPORT | TAKES_CORE) & ~TAKES_JSON,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
