#include "cli/views/chart.h"
#include "cli/render/frames.h"
#include "cli/render/terminal.h"
#include "cli/views/restarts.h"
#include "cli/views/sites.h"
#include "common/text.h"
#include "common/times.h"
#include <math.h>
#include <string.h>

enum {
	NARROWEST_BAR = 10,
	WIDEST_BAR = 40,
	WIDEST_PLACE = 44,
	TIME_COLUMNS = 8,
	NUMBER_COLUMNS = 6,
	OTHER_COLUMNS = 13, // The marks, the gaps and the share.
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
	bool has_numbers; // For each of those. Otherwise there is only room for their sum.
	bool has_marks, has_pool;
	double most_threads;
	int bar_columns;
};

static char *place_of(const struct period *period)
{
	struct site site = sample_site(period->top);
	return sample_is_waiting(period->top) ? site_describe(site)
					      : site_label((struct site){ site.frame });
}

static struct chart plan_chart(const struct timeline *timeline, const struct page *page)
{
	struct chart chart = { .shown[ACTIVITY_RUNNING] = true, .most_threads = 1 };
	int place_columns = 0, numbers = 0;
	FOR_EACH(period, &timeline->periods) {
		chart.most_threads = MAX(chart.most_threads, period->all_threads);
		for (size_t i = 0; i < ACTIVITY_COUNT; i++)
			chart.shown[i] |= period->threads[i] >= 0.005;
		AUTO(free) char *place = period->top ? place_of(period) : xstrdup("");
		AUTO(free) char *pool = pool_describe(period->pool, false);
		place_columns = MAX(place_columns, MIN((int)strlen(place), WIDEST_PLACE));
		chart.has_pool |= pool != NULL;
		chart.has_marks |= period->top && *frame_mark(sample_site(period->top).frame);
	}
	for (size_t i = 0; i < ACTIVITY_COUNT; i++)
		numbers += chart.shown[i];
	int room = (int)page_room(page) - TIME_COLUMNS - OTHER_COLUMNS - place_columns;
	chart.has_numbers = numbers == 1 || room - numbers * NUMBER_COLUMNS >= NARROWEST_BAR;
	room -= (chart.has_numbers ? numbers : 1) * NUMBER_COLUMNS;
	chart.bar_columns = MIN(MAX(room, NARROWEST_BAR), WIDEST_BAR);
	return chart;
}

static void draw_number(struct page *page, double threads)
{
	page_add(page, threads > 0 ? STYLE_PLAIN : STYLE_DIM, "%*.*f", NUMBER_COLUMNS,
		 threads < 99.99 ? 2 : 0, threads);
}

static void add_if_it_fits(struct page *page, enum style style, const char *detail)
{
	if (page->open.columns + strlen(detail) + strlen(" ()") <= page_room(page))
		page_add(page, style, " (%s)", detail);
}

static void draw_period(const struct chart *chart, const struct period *period, struct page *page)
{
	for (size_t i = 0; i < ACTIVITY_COUNT && chart->has_numbers; i++)
		if (chart->shown[i])
			draw_number(page, period->threads[i]);
	if (!chart->has_numbers)
		draw_number(page, period->all_threads);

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
	AUTO(free) char *pool = pool_describe(period->pool, false);
	page_add(page, STYLE_RED, "%-*s", chart->bar_columns - drawn + 2, pool ? "+" : "");

	if (period->top) {
		const struct frame *frame = sample_site(period->top).frame;
		AUTO(free) char *place = place_of(period);
		page_add(page, STYLE_DIM, "%3.0f%% ", period->top_percent);
		page_add(page, STYLE_PLAIN, "%1s ", frame_mark(frame));
		page_add_name(page, frame ? function_style(frame->function) : STYLE_PLAIN, place,
			      0);
	}
	if (pool)
		add_if_it_fits(page, STYLE_RED, pool);
	AUTO(free) char *part = xasprintf("%s sampled", duration_format(period->sampled_us).text);
	if (period->sampled_us < window_length_us(period->window) * 9 / 10)
		add_if_it_fits(page, STYLE_YELLOW, part);
}

// A date has a line to itself, above its first row.
static void draw_time(const struct period *period, const struct period *before, struct page *page)
{
	struct time_text time = time_format_local(period->window.since_us);
	struct time_text last = before ? time_format_local(before->window.since_us) : time;
	int date_length = MAX((int)strlen(time.text) - TIME_COLUMNS, 0);
	if (date_length && (!before || strncmp(time.text, last.text, date_length) != 0))
		page_add_wrapped(page, STYLE_DIM, "%.*s", date_length, time.text);
	else if (strlen(time.text) < strlen(last.text))
		page_add_wrapped(page, STYLE_DIM, "today");
	page_add(page, STYLE_PLAIN, "%s", time.text + date_length);
}

static void draw_legend(const struct chart *chart, struct page *page)
{
	page_add_wrapped(page, STYLE_DIM, "Threads on average; a full bar is %.1f.%s",
			 chart->most_threads, chart->has_marks ? " " MARK_LEGEND : "");
	for (size_t i = 0; i < ACTIVITY_COUNT; i++) {
		if (!chart->shown[i])
			continue;
		if (page->open.columns + strlen("# ") + strlen(activity_names[i]) > page_room(page))
			page_end_line(page);
		page_add(page, style_of_activity(i), "%c %s  ", kinds[i].mark, activity_names[i]);
	}
	page_end_line(page);
	if (chart->has_pool)
		page_add_wrapped(page, STYLE_RED, "+ all workers busy, or connections queued");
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
	page_add_title(page, "Stuck episodes (`pmp stuck --since TIME` says more):");
	for (size_t first = 0; first < episodes->count; first++) {
		size_t kept = first + 1;
		for (size_t i = kept; i < episodes->count; i++)
			if (!is_alike(episodes->items[first], episodes->items[i]))
				episodes->items[kept++] = episodes->items[i];
		const struct finding *earliest = episodes->items[first];
		size_t count = episodes->count - kept;
		const struct thread *thread = earliest->subject->thread;
		AUTO(free) char *more = count ? xasprintf(" and %zu more", count) : xstrdup("");
		const char *noun = earliest->subject->task.noun;
		AUTO(free)
		char *who = noun ? xasprintf("%ss", noun)
				 : xasprintf("thread %d \"%s\"", thread->tid, thread->name);
		page_add(page, STYLE_RED, "! ");
		page_add_wrapped(page, STYLE_PLAIN, "%s  %s for %s%s in %s: %s %d, %s%s",
				 time_format_local(earliest->window.since_us).text,
				 verdict_names[earliest->verdict],
				 duration_format(window_length_us(earliest->window)).text,
				 earliest->ended ? "" : " so far",
				 finding_frame(earliest)->function->name, thread->process->name,
				 thread->process->pid, who, more);
		episodes->count = kept;
	}
}

void chart_draw(const struct timeline *timeline, const struct assessment *episodes,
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
	page_add(page, STYLE_BOLD, "%-*s  ", TIME_COLUMNS, "TIME");
	for (size_t i = 0; i < ACTIVITY_COUNT && chart.has_numbers; i++)
		if (chart.shown[i])
			page_add(page, style_of_activity(i), "%*s", NUMBER_COLUMNS, kinds[i].title);
	if (!chart.has_numbers)
		page_add(page, STYLE_BOLD, "%*s", NUMBER_COLUMNS, "ALL");
	page_add(page, STYLE_BOLD, "  %-*s  MOSTLY", chart.bar_columns, "THREADS");
	page_end_line(page);

	FOR_EACH(period, &timeline->periods) {
		draw_time(period, period == timeline->periods.items ? NULL : period - 1, page);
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

	draw_legend(&chart, page);
	restarts_draw(restarts, page);
	draw_episodes(&stuck, page);
	free(stuck.items);
}

json_object *chart_json(const struct timeline *timeline)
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
