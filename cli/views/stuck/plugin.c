#include "cli/views/stuck/stuck.h"
#include <stdio.h>
#include <string.h>

static const char *const words[] = { "OK", "WARNING", "CRITICAL", "UNKNOWN" };
const enum style severity_styles[] = { STYLE_GREEN, STYLE_YELLOW, STYLE_RED, STYLE_MAGENTA };

static void escape_bars_in(struct piece *piece)
{
	for (char *bar; (bar = strchr(piece->text, '|'));) {
		AUTO(free) char *old = piece->text;
		piece->text = xasprintf("%.*s\\x7c%s", (int)(bar - old), old, bar + 1);
	}
}

// On any line, a monitoring system takes what follows a bar for performance data.
static void escape_bars(struct page *page)
{
	FOR_EACH(line, &page->lines)
		FOR_EACH(piece, &line->pieces)
			escape_bars_in(piece);
	FOR_EACH(piece, &page->open.pieces)
		escape_bars_in(piece);
}

static void add_performance_data(struct page *page, const struct assessment *assessment)
{
	size_t counts[VERDICT_COUNT] = { 0 };
	int64_t longest_us = 0;
	FOR_EACH(finding, &assessment->stuck) {
		counts[(*finding)->verdict]++;
		longest_us = MAX(longest_us, window_length_us((*finding)->window));
	}
	page_add(page, STYLE_PLAIN, " | stuck=%zu;;;0 longest=%llds;;;0", assessment->stuck.count,
		 (long long)(longest_us / SECOND_US));
	for (size_t i = 0; i < VERDICT_BUSY; i++)
		page_add(page, STYLE_PLAIN, " %s=%zu;;;0",
			 i == VERDICT_LONG_CALL ? "long_call" : verdict_names[i], counts[i]);
}

void stuck_print_plugin(const struct assessment *assessment, struct page *details)
{
	AUTO(page_free) struct page *first = page_new(0);
	AUTO(free) char *reason = explain_answer(assessment);
	page_add(first, severity_styles[assessment->status], "%s", words[assessment->status]);
	page_add(first, STYLE_BOLD, ": %s", reason);
	if (!isatty(STDOUT_FILENO)) {
		escape_bars(first);
		if (details)
			escape_bars(details);
		// Zeros would be graphed as a time when all was well.
		if (assessment->status != SEVERITY_UNKNOWN)
			add_performance_data(first, assessment);
	}
	page_end_line(first);
	if (details && details->lines.count)
		page_end_line(first);
	page_print(first);
	if (details)
		page_print(details);
}
