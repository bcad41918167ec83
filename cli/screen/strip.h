// The strip of time above the table: how busy the recent past was, and when anything stalled.
#pragma once
#include "cli/query/source.h"
#include "cli/render/page.h"

struct strip_cell {
	struct window window;
	double threads; // Active ones, on average; below 0 if nothing was sampled.
	char mark; // '!' if something was stuck, '~' for a shorter stall, else 0.
};

// All zero is empty.
struct strip {
	VEC(struct strip_cell) cells;
	VEC(int64_t) stalls_us; // A moment late in each, in order.
	int64_t interval_us, newest_us;
};

// Covers the last hour of `extent`, and as much more as the query's window needs. It reads nothing
// while what it has is recent enough. With no threshold it marks nothing.
MUST_USE struct error *strip_update(struct strip *strip, struct source *source,
				    const struct query *query, struct window extent,
				    int64_t threshold_us);
// Two lines, in which `shown` is underlined.
void strip_draw(const struct strip *strip, struct window shown, struct page *page);
// The nearest stall before `at_us`, or with a positive `sign` after it; or 0.
int64_t strip_next_stall_us(const struct strip *strip, int64_t at_us, int sign);
void strip_clear(struct strip *strip);
