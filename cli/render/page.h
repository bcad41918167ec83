// Styled lines of text, for standard output or for the live screen.
//
// All text for a terminal goes through a page, which makes it printable, so callers pass names as
// they are. That includes newlines: only page_end_line ends a line.
#pragma once
#include "cli/rules/rules.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_RED,
	STYLE_GREEN,
	STYLE_YELLOW,
	STYLE_BLUE,
	STYLE_MAGENTA,
	STYLE_CYAN,
	STYLE_ALERT, // Red, in reverse.
	STYLE_COUNT,
};

enum style style_of_activity(enum activity activity);

struct piece {
	enum style style;
	char *text;
};

struct line {
	VEC(struct piece) pieces;
	size_t columns;
};

struct page {
	size_t width; // Lines are clipped to it, unless it is 0.
	VEC(struct line) lines;
	struct line open; // The one being written.
};

struct page *page_new(size_t width);
struct page *page_for_stdout(void);
void page_free(struct page *page); // Accepts NULL.
DEFINE_AUTO(struct page *, page_free)

// What a table is laid out for, also where lines are not clipped.
static inline size_t page_room(const struct page *page)
{
	return page->width ?: 80;
}

void page_add(struct page *page, enum style style, const char *format, ...) PRINTF(3, 4);
// Shortened in the middle if need be, so that `reserve` columns are left on the line.
void page_add_name(struct page *page, enum style style, const char *name, size_t reserve);
// Breaks between words and ends the line. Further lines start in the same column as the first.
void page_add_wrapped(struct page *page, enum style style, const char *format, ...) PRINTF(3, 4);
void page_end_line(struct page *page);
// Makes the last line an empty one, unless the page is empty.
void page_skip_line(struct page *page);
// A line in bold, after an empty one.
void page_add_title(struct page *page, const char *title);
// Keeps only the first `count` of the ended lines.
void page_truncate(struct page *page, size_t count);

// To standard output, in colour where that is wanted. main notices if the write fails.
void page_print(const struct page *page);
