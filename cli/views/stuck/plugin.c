// Prints the answer as a monitoring system expects it of a plugin.
#include "cli/views/stuck/stuck.h"
#include "common/times.h"
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

// On any line, a monitoring system takes what follows a bar for performance data.
static void escape_bars(struct line *line)
{
	FOR_EACH(piece, &line->pieces) {
		for (char *bar; (bar = strchr(piece->text, '|'));) {
			AUTO(free) char *old = piece->text;
			piece->text = xasprintf("%.*s\\x7c%s", (int)(bar - old), old, bar + 1);
		}
	}
}

void stuck_print_plugin(const struct assessment *assessment, struct page *details)
{
	AUTO(page_free) struct page *first = page_new(0);
	stuck_add_answer(assessment, first);
	// The report on a job that timed out is for whoever reads its log.
	bool is_for_monitor = !isatty(STDOUT_FILENO) && !assessment->criteria.timeout_us;
	if (is_for_monitor) {
		escape_bars(&first->open);
		FOR_EACH(line, &details->lines)
			escape_bars(line);
	}
	// Zeros would be graphed as a time when all was well.
	if (is_for_monitor && assessment->status != SEVERITY_UNKNOWN) {
		long long longest_us = 0;
		FOR_EACH(finding, assessment_trouble(assessment))
			longest_us = MAX(longest_us, window_length_us((*finding)->window));
		page_add(first, STYLE_PLAIN, " | stuck=%zu;;;0 longest=%llds;;;0",
			 assessment_trouble(assessment)->count, longest_us / SECOND_US);
		for (size_t i = 0; i < VERDICT_BUSY; i++)
			page_add(first, STYLE_PLAIN, " %s=%zu;;;0",
				 i == VERDICT_LONG_CALL ? "long_call" : verdict_names[i],
				 assessment->counts[i]);
	}
	page_end_line(first);
	if (details->lines.count)
		page_end_line(first);
	page_print(first);
	page_print(details);
}
