#include "cli/query/timeline.h"
#include "cli/commands/session.h"
#include "cli/query/services.h"
#include "cli/render/frames.h"
#include "cli/render/terminal.h"
#include "cli/views/restarts.h"
#include "cli/views/sites.h"
#include "cli/views/stuck/stuck.h"
#include "cli/views/summary.h"
#include "common/times.h"
#include <math.h>
#include <string.h>

enum {
	USUAL_ROWS = 36,
	MOST_ROWS = 2000,
	NARROWEST_BAR = 10,
	WIDEST_BAR = 40,
	ROOM_FOR_FUNCTION = 36,
	NUMBER_COLUMNS = 7,
};

static struct settings {
	int64_t interval_us; // -1 if not given.
	int64_t threshold_us;
} settings = { .interval_us = -1, .threshold_us = DEFAULT_THRESHOLD_US };

static const struct flag flags[] = {
	{ "interval", "DURATION", "The length of a row (default: what gives about 30)",
	  &flag_duration, offsetof(struct settings, interval_us) },
	{ "threshold", "DURATION", "How long counts as a stuck episode (default: 30s)",
	  &flag_duration, offsetof(struct settings, threshold_us) },
	{ 0 },
};

// Letters, so that the bars can be read without colour.
static const struct {
	const char *title;
	char mark;
} kinds[ACTIVITY_COUNT] = {
	[ACTIVITY_RUNNING] = { "CPU", '#' },     [ACTIVITY_LOCK] = { "LOCK", 'L' },
	[ACTIVITY_DISK] = { "DISK", 'D' },       [ACTIVITY_OTHER] = { "OTHER", 'o' },
	[ACTIVITY_STOPPED] = { "STOP", 'S' },    [ACTIVITY_IDLE] = { "IDLE", '.' },
	[ACTIVITY_THROTTLED] = { "QUOTA", 'T' }, [ACTIVITY_CROWDED] = { "CROWD", 'c' },
	[ACTIVITY_REPLY] = { "REPLY", 'R' },
};

struct chart {
	bool shown[ACTIVITY_COUNT];
	double most_threads;
	int time_columns, bar_columns;
};

static struct chart plan_chart(const struct timeline *timeline, struct page *page)
{
	struct chart chart = { .shown[ACTIVITY_RUNNING] = true, .most_threads = 1 };
	FOR_EACH(period, &timeline->periods) {
		struct time_text time = time_format_local(period->window.since_us);
		chart.time_columns = MAX(chart.time_columns, (int)strlen(time.text));
		chart.most_threads = MAX(chart.most_threads, period->all_threads);
		for (size_t i = 0; i < ACTIVITY_COUNT; i++)
			chart.shown[i] |= period->threads[i] > 0;
	}
	int room = (int)page->width - chart.time_columns - ROOM_FOR_FUNCTION - 6;
	for (size_t i = 0; i < ACTIVITY_COUNT; i++)
		room -= chart.shown[i] ? NUMBER_COLUMNS : 0;
	chart.bar_columns = page->width ? MIN(MAX(room, NARROWEST_BAR), WIDEST_BAR) : WIDEST_BAR;
	return chart;
}

static void draw_period(const struct chart *chart, const struct period *period, struct page *page)
{

	for (size_t i = 0; i < ACTIVITY_COUNT; i++)
		if (chart->shown[i])
			page_add(page, period->threads[i] > 0 ? STYLE_PLAIN : STYLE_DIM, "%*.*f",
				 NUMBER_COLUMNS, period->threads[i] < 100 ? 2 : 0,
				 period->threads[i]);

	double threads = 0;
	int drawn = 0;
	page_add(page, STYLE_PLAIN, "  ");
	for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
		char marks[WIDEST_BAR + 1] = "";
		threads += period->threads[i];
		int end = (int)lround(MIN(threads / chart->most_threads, 1) * chart->bar_columns);
		memset(marks, kinds[i].mark, end - drawn);
		page_add(page, style_of_activity(i), "%s", marks);
		drawn = end;
	}
	page_add(page, STYLE_PLAIN, "%*s", chart->bar_columns - drawn + 2, "");

	if (period->top) {
		page_add(page, STYLE_DIM, "%3.0f%% ", period->top_percent);
		struct site site = sample_site(period->top);
		AUTO(free) char *label = site_label(site);
		page_add_name(page, site.frame ? function_style(site.frame->function) : STYLE_PLAIN,
			      label, 0);
	}
	AUTO(free) char *pool = pool_describe(period->pool, false);
	if (pool)
		page_add(page, STYLE_RED, " (%s)", pool);
	if (period->sampled_us < window_length_us(period->window) * 9 / 10)
		page_add(page, STYLE_YELLOW, " (%s sampled)",
			 duration_format(period->sampled_us).text);
}

static int by_start(const void *left, const void *right)
{
	const struct finding *a = *(const struct finding *const *)left;
	const struct finding *b = *(const struct finding *const *)right;
	return (a->window.since_us > b->window.since_us) -
	       (a->window.since_us < b->window.since_us);
}

static bool has_episode(const struct selection *episodes, const struct period *period)
{
	FOR_EACH(finding, episodes)
		if (window_length_us(window_overlap((*finding)->window, period->window)))
			return period->sampled_us;
	return false;
}

// Threads that were stuck in the same way at the same time share a line.
static bool is_alike(const struct finding *a, const struct finding *b)
{
	return a->verdict == b->verdict && a->ended == b->ended &&
	       finding_frame(a)->function == finding_frame(b)->function &&
	       window_length_us(window_overlap(a->window, b->window));
}

// Uses up `episodes`.
static void draw_episodes(struct selection *episodes, struct page *page)
{
	if (!episodes->count)
		return;
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD, "Stuck episodes (`pmp stuck --since TIME` says more):");
	for (size_t first = 0; first < episodes->count; first++) {
		size_t kept = first + 1;
		for (size_t i = kept; i < episodes->count; i++)
			if (!is_alike(episodes->items[first], episodes->items[i]))
				episodes->items[kept++] = episodes->items[i];
		const struct finding *earliest = episodes->items[first];
		size_t count = episodes->count - kept;
		const struct thread *thread = earliest->subject->thread;
		AUTO(free) char *more = count ? xasprintf(" and %zu more", count) : xstrdup("");
		page_add(page, STYLE_RED, "! ");
		page_add_wrapped(page, STYLE_PLAIN,
				 "%s  %s for %s%s in %s: %s %d, thread %d \"%s\"%s",
				 time_format_local(earliest->window.since_us).text,
				 verdict_names[earliest->verdict],
				 duration_format(window_length_us(earliest->window)).text,
				 earliest->ended ? "" : " so far",
				 finding_frame(earliest)->function->name, thread->process->name,
				 thread->process->pid, thread->tid, thread->name, more);
		episodes->count = kept;
	}
}

// `episodes` marks the periods in which something was stuck, and is listed below. It may be NULL.
static void chart_draw(const struct timeline *timeline, const struct assessment *episodes,
		       const struct restarts *restarts, struct page *page)
{
	struct chart chart = plan_chart(timeline, page);
	struct selection stuck = { 0 };
	if (episodes) {
		FOR_EACH(finding, &episodes->past)
			PUSH(&stuck, *finding);
		FOR_EACH(finding, &episodes->stuck)
			PUSH(&stuck, *finding);
	}
	SORT(&stuck, by_start);

	page_skip_line(page);
	page_add(page, STYLE_BOLD, "%-*s  ", chart.time_columns, "TIME");
	for (size_t i = 0; i < ACTIVITY_COUNT; i++)
		if (chart.shown[i])
			page_add(page, style_of_activity(i), "%*s", NUMBER_COLUMNS, kinds[i].title);
	page_add(page, STYLE_BOLD, "  %-*s  TOP FUNCTION", chart.bar_columns, "THREADS");
	page_end_line(page);

	FOR_EACH(period, &timeline->periods) {
		page_add(page, STYLE_PLAIN, "%*s", chart.time_columns,
			 time_format_local(period->window.since_us).text);
		page_add(page, STYLE_MAGENTA,
			 restarts_any_in(restarts, period->window) ? "*" : " ");
		page_add(page, STYLE_RED, has_episode(&stuck, period) ? "!" : " ");
		if (period->sampled_us)
			draw_period(&chart, period, page);
		else
			page_add(page, STYLE_YELLOW, "   %s gap: not sampled for %s",
				 terminal_glyph("╌╌", "--"),
				 duration_format(window_length_us(period->window)).text);
		page_end_line(page);
	}

	page_add(page, STYLE_DIM, "Threads on average; a full bar is %.1f:", chart.most_threads);
	for (size_t i = 0; i < ACTIVITY_COUNT; i++)
		if (chart.shown[i])
			page_add(page, style_of_activity(i), " %c %s", kinds[i].mark,
				 activity_names[i]);
	page_end_line(page);
	restarts_draw(restarts, page);
	draw_episodes(&stuck, page);
	free(stuck.items);
}

// An array of the periods. In a gap all but its times are null.
static json_object *chart_json(const struct timeline *timeline)
{
	json_object *periods = json_object_new_array();
	FOR_EACH(period, &timeline->periods) {
		json_object *object = document_window(period->window);
		json_object *threads = period->sampled_us ? json_object_new_object() : NULL;
		for (size_t i = 0; i < ACTIVITY_COUNT && threads; i++)
			document_set(threads, activity_names[i],
				     document_number(period->threads[i]));
		double share =
			(double)period->sampled_us / (double)window_length_us(period->window);
		document_set(object, "coverage_percent", document_number(100 * share));
		document_set(object, "threads", threads);
		struct site site = period->top ? sample_site(period->top) : (struct site){ 0 };
		document_set(object, "function",
			     document_text(site.frame ? site.frame->function->name : NULL));
		site_set_keys(object, period->top ? &site : NULL);
		document_set(object, "pool", pool_json(period->pool));
		document_set(object, "function_percent",
			     period->top ? document_number(period->top_percent) : NULL);
		document_append(periods, object);
	}
	return periods;
}

static struct error *run(struct invocation *call)
{
	struct session_plan plan = { .around_us = DEFAULT_WINDOW_US };
	AUTO(session_close) struct session *session = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(assessment_free) struct assessment *episodes = NULL;
	struct error *err = session_open(call, &plan, &session);
	if (err)
		return err;
	int64_t length_us =
		window_length_us(window_overlap(session->query.window, session->extent));
	int64_t least_us = MAX(SECOND_US, length_us / MOST_ROWS), given_us = settings.interval_us;
	if (given_us >= 0 && given_us < least_us)
		return error_usage("--interval must be at least %s for this window",
				   duration_format(least_us).text);
	session->query.interval_us =
		given_us > 0 ? given_us : timeline_choose_interval_us(length_us, USUAL_ROWS);

	err = profile_load(session->source, &session->query, &profile);
	struct criteria criteria = { .options = { { settings.threshold_us }, .episodes = true } };
	if (!err && settings.threshold_us)
		err = assessment_load(session->source, &session->query, &criteria, &episodes);
	AUTO(restarts_clear) struct restarts restarts = { 0 };
	if (!err)
		err = services_load_restarts(session->source, profile->catalog, &session->query,
					     &restarts);
	if (err)
		return err;
	AUTO(timeline_free) struct timeline *timeline = timeline_new(profile);
	if (call->json) {
		AUTO(json_object_put) json_object *document = summary_document(profile);
		document_set(document, "interval_seconds",
			     document_seconds((double)profile->query.interval_us));
		document_set(document, "rows", chart_json(timeline));
		document_set(document, "episodes",
			     episodes ? stuck_findings_json(episodes, false) : NULL);
		document_set(document, "restarts", restarts_json(&restarts));
		document_print(document);
		return NULL;
	}
	AUTO(page_free) struct page *page = page_for_stdout();
	summary_draw(page, session->source->name, profile);
	chart_draw(timeline, episodes, &restarts, page);
	summary_draw_notes(page, profile);
	page_print(page);
	return NULL;
}

const struct command command_timeline = {
	.name = "timeline",
	.operands = "[TARGET...]",
	.summary = "Show what the threads were doing over time",
	.examples = {
		{ "pmp timeline --since 12h", "Find when the trouble began" },
		{ "pmp timeline --at 03:00", "The five minutes around it" },
		{ "pmp timeline postgres --interval 1m", "One server, minute by minute" },
	},
	.takes = TAKES_REPORT,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
