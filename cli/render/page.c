#include "cli/render/page.h"
#include "cli/render/terminal.h"
#include "common/text.h"
#include <stdio.h>
#include <sys/param.h>

enum {
	SHORTEST_NAME = 24
};

enum style style_of_activity(enum activity activity)
{
	static const enum style styles[ACTIVITY_COUNT] = {
		[ACTIVITY_RUNNING] = STYLE_GREEN,     [ACTIVITY_LOCK] = STYLE_RED,
		[ACTIVITY_DISK] = STYLE_BLUE,         [ACTIVITY_OTHER] = STYLE_YELLOW,
		[ACTIVITY_STOPPED] = STYLE_MAGENTA,   [ACTIVITY_IDLE] = STYLE_DIM,
		[ACTIVITY_THROTTLED] = STYLE_MAGENTA, [ACTIVITY_CROWDED] = STYLE_MAGENTA,
		[ACTIVITY_REPLY] = STYLE_CYAN,
	};
	return styles[activity];
}

struct page *page_new(size_t width)
{
	struct page *page = NEW(struct page);
	page->width = width;
	return page;
}

struct page *page_for_stdout(void)
{
	return page_new(terminal_width(STDOUT_FILENO));
}

static void line_clear(struct line *line)
{
	FOR_EACH(piece, &line->pieces)
		free(piece->text);
	free(line->pieces.items);
}

void page_add_title(struct page *page, const char *title)
{
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD, "%s", title);
}

void page_truncate(struct page *page, size_t count)
{
	while (page->lines.count > count)
		line_clear(&page->lines.items[--page->lines.count]);
}

void page_free(struct page *page)
{
	if (!page)
		return;
	page_truncate(page, 0);
	line_clear(&page->open);
	free(page->lines.items);
	free(page);
}

static size_t room_left(const struct page *page)
{
	return page->width ? page->width - page->open.columns : SIZE_MAX;
}

static void append(struct page *page, enum style style, const char *printable)
{
	char *text = terminal_clip(printable, room_left(page));
	page->open.columns += terminal_columns(text);
	PUSH(&page->open.pieces, (struct piece){ style, text });
}

void page_add(struct page *page, enum style style, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO(free) char *raw = xvasprintf(format, args);
	va_end(args);
	AUTO(free) char *text = text_printable(raw);
	append(page, style, text);
}

void page_add_name(struct page *page, enum style style, const char *name, size_t reserve)
{
	size_t room = room_left(page);
	room = room > reserve + SHORTEST_NAME ? room - reserve : MIN(room, SHORTEST_NAME);
	AUTO(free) char *printable = text_printable(name);
	AUTO(free) char *text = terminal_clip_middle(printable, room);
	append(page, style, text);
}

void page_add_wrapped(struct page *page, enum style style, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO(free) char *raw = xvasprintf(format, args);
	va_end(args);
	AUTO(free) char *text = text_printable(raw);
	int indent = (int)(page->width ? MIN(page->open.columns, page->width / 2) : 0);
	for (const char *rest = text;; page_add(page, STYLE_PLAIN, "%*s", indent, "")) {
		// Whole words if possible, and never nothing.
		size_t fits = terminal_fit(rest, MAX(room_left(page), 2));
		const char *space = rest[fits] ? memrchr(rest + 1, ' ', fits) : NULL;
		AUTO(free) char *part = xstrndup(rest, space ? (size_t)(space - rest) : fits);
		append(page, style, part);
		page_end_line(page);
		rest += strlen(part);
		rest += strspn(rest, " ");
		if (!*rest)
			break;
	}
}

void page_end_line(struct page *page)
{
	for (size_t i = page->open.pieces.count; i--;) {
		char *text = page->open.pieces.items[i].text;
		size_t length = strlen(text);
		for (; length && text[length - 1] == ' '; page->open.columns--)
			text[--length] = '\0';
		if (length)
			break;
	}
	PUSH(&page->lines, page->open);
	page->open = (struct line){ 0 };
}

void page_skip_line(struct page *page)
{
	if (page->lines.count && page->lines.items[page->lines.count - 1].columns)
		page_end_line(page);
}

void page_print(const struct page *page)
{
	static const char *const codes[STYLE_COUNT] = {
		[STYLE_BOLD] = "1",     [STYLE_DIM] = "2",     [STYLE_RED] = "31",
		[STYLE_GREEN] = "32",   [STYLE_YELLOW] = "33", [STYLE_BLUE] = "34",
		[STYLE_MAGENTA] = "35", [STYLE_CYAN] = "36",   [STYLE_ALERT] = "7;31",
	};
	bool colour = terminal_has_colour(STDOUT_FILENO);
	FOR_EACH(line, &page->lines) {
		FOR_EACH(piece, &line->pieces)
			if (colour && codes[piece->style] && *piece->text)
				printf("\033[%sm%s\033[m", codes[piece->style], piece->text);
			else
				fputs(piece->text, stdout);
		putchar('\n');
	}
}
