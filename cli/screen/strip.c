#include "cli/screen/strip.h"
#include "cli/query/timeline.h"
#include "cli/render/terminal.h"
#include "cli/verdict/stalls.h"
#include "common/times.h"
#include <math.h>
#include <string.h>

enum {
	MOST_CELLS = 60,
	READINGS_PER_CELL = 5,
};

static int by_time(const void *left, const void *right)
{
	int64_t a_us = *(const int64_t *)left, b_us = *(const int64_t *)right;
	return (a_us > b_us) - (a_us < b_us);
}

static void mark_stall(struct strip *strip, const struct incident *stall, int64_t threshold_us)
{
	struct window window = stall->gravest->window;
	PUSH(&strip->stalls_us, window.until_us - MIN(SECOND_US, window_length_us(window) / 2));
	FOR_EACH(cell, &strip->cells)
		if (cell->mark != '!' &&
		    window_length_us(window_overlap(cell->window, stall->window)))
			cell->mark = window_length_us(window) >= threshold_us ? '!' : '~';
}

struct error *strip_update(struct strip *strip, struct source *source, const struct query *query,
			   struct window extent, int64_t threshold_us)
{
	struct query span = *query;
	int64_t since_us = MIN(extent.until_us - HOUR_US, query->window.since_us);
	span.window = (struct window){ MAX(since_us, extent.since_us), extent.until_us };
	span.interval_us = timeline_choose_interval_us(window_length_us(span.window), MOST_CELLS);
	span.mode = MODE_ACTIVE;
	span.with_tasks = false;
	if (strip->cells.count && span.interval_us == strip->interval_us &&
	    span.window.since_us >= strip->cells.items->window.since_us &&
	    extent.until_us - strip->newest_us < strip->interval_us / READINGS_PER_CELL)
		return NULL;

	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(stalls_free) struct stalls *stalls = NULL;
	struct criteria criteria = { .options.thresholds.stuck_us = threshold_us };
	struct error *err = profile_load(source, &span, &profile);
	if (!err && threshold_us)
		err = stalls_load(source, &span, &criteria, &stalls);
	if (err)
		return err;
	strip_clear(strip);
	strip->interval_us = span.interval_us;
	strip->newest_us = extent.until_us;
	AUTO(timeline_free) struct timeline *timeline = timeline_new(profile);
	FOR_EACH(period, &timeline->periods) {
		struct window rest = period->window;
		// A gap is one period, however long.
		for (; rest.since_us < rest.until_us; rest.since_us += span.interval_us)
			PUSH(&strip->cells, { { rest.since_us, MIN(rest.since_us + span.interval_us,
								   rest.until_us) },
					      period->sampled_us ? period->all_threads : -1 });
	}
	if (stalls)
		FOR_EACH(stall, &stalls->incidents)
			mark_stall(strip, stall, threshold_us);
	SORT(&strip->stalls_us, by_time);
	return NULL;
}

static const char *bar_of(double share)
{
	static const char *const bars[][2] = { { "▁", "_" }, { "▂", "." }, { "▃", ":" },
					       { "▄", "-" }, { "▅", "=" }, { "▆", "+" },
					       { "▇", "*" }, { "█", "#" } };
	size_t highest = ARRAY_SIZE(bars) - 1;
	const char *const *bar = bars[lround(share * (double)highest)];
	return terminal_glyph(bar[0], bar[1]);
}

void strip_draw(const struct strip *strip, struct window shown, struct page *page)
{
	if (!strip->cells.count)
		return;
	static const char hint[] = " e stall";
	const struct strip_cell *first = strip->cells.items, *end = first + strip->cells.count;
	int margin = (int)strlen(time_format_local(first->window.since_us).text) + 1;
	ptrdiff_t room = MAX((ptrdiff_t)page->width - margin - (ptrdiff_t)sizeof hint, 1);
	// On a narrow screen the oldest give way, unless they are being looked at.
	while (end - first > room && end[-room].window.since_us > shown.until_us)
		end--;
	first = end - MIN(end - first, room);
	double most = 1;
	for (const struct strip_cell *cell = first; cell < end; cell++)
		most = MAX(most, cell->threads);

	page_add(page, STYLE_DIM, "%-*s", margin, time_format_local(first->window.since_us).text);
	for (const struct strip_cell *cell = first; cell < end; cell++)
		page_add(page,
			 cell->mark == '!' ? STYLE_RED
			 : cell->mark      ? STYLE_YELLOW
					   : STYLE_CYAN,
			 "%s", cell->threads < 0 ? " " : bar_of(cell->threads / most));
	page_add(page, STYLE_DIM, " %s", time_format_local(end[-1].window.until_us).text);
	page_end_line(page);

	page_add(page, STYLE_DIM, "%-*s", margin, "shown");
	for (const struct strip_cell *cell = first; cell < end; cell++) {
		bool is_shown = window_length_us(window_overlap(cell->window, shown));
		if (cell->mark)
			page_add(page, cell->mark == '!' ? STYLE_RED : STYLE_YELLOW, "%c",
				 cell->mark);
		else
			page_add(page, STYLE_BOLD, "%s", is_shown ? terminal_glyph("─", "-") : " ");
	}
	page_add(page, STYLE_DIM, "%s", strip->stalls_us.count ? hint : "");
	page_end_line(page);
}

int64_t strip_next_stall_us(const struct strip *strip, int64_t at_us, int sign)
{
	int64_t found_us = 0;
	FOR_EACH(stall_us, &strip->stalls_us)
		if (sign < 0 ? *stall_us < at_us : *stall_us > at_us && !found_us)
			found_us = *stall_us;
	return found_us;
}

void strip_clear(struct strip *strip)
{
	free(strip->cells.items);
	free(strip->stalls_us.items);
	*strip = (struct strip){ 0 };
}
