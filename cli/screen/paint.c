#define NCURSES_NOMACROS
#include "cli/screen/paint.h"
#include "cli/render/terminal.h"
#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>

enum {
	ESCAPE_DELAY_MS = 50
};

static const int endings[] = { SIGINT, SIGTERM, SIGHUP };
static const int crashes[] = { SIGQUIT, SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL };

static SCREEN *screen;
static attr_t attributes[STYLE_COUNT];
static volatile sig_atomic_t ending_signal;

static void on_ending(int number)
{
	ending_signal = number;
}

// endwin is not async-signal-safe, but the process is lost anyway, and the terminal need not be.
static void on_crash(int number)
{
	endwin();
	raise(number);
}

static void set_handlers(void (*ending)(int), void (*crash)(int))
{
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++)
		sigaction(endings[i], &(struct sigaction){ .sa_handler = ending }, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		sigaction(crashes[i],
			  &(struct sigaction){ .sa_handler = crash, .sa_flags = SA_RESETHAND },
			  NULL);
}

static void set_styles(void)
{
	static const short colours[STYLE_COUNT] = {
		[STYLE_RED] = COLOR_RED,         [STYLE_GREEN] = COLOR_GREEN,
		[STYLE_YELLOW] = COLOR_YELLOW,   [STYLE_BLUE] = COLOR_BLUE,
		[STYLE_MAGENTA] = COLOR_MAGENTA, [STYLE_CYAN] = COLOR_CYAN,
		[STYLE_ALERT] = COLOR_RED,
	};
	attributes[STYLE_BOLD] = A_BOLD;
	attributes[STYLE_DIM] = A_DIM;
	attributes[STYLE_ALERT] = A_REVERSE;
	if (!terminal_has_colour(STDOUT_FILENO) || !has_colors() || start_color() == ERR)
		return;
	short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
	for (int style = 0; style < STYLE_COUNT; style++)
		if (colours[style] && init_pair((short)style, colours[style], background) == OK)
			attributes[style] |= COLOR_PAIR(style);
}

struct error *paint_begin(void)
{
	use_tioctl(true); // Or $COLUMNS would pin the size.
	screen = newterm(NULL, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		paint_end();
		return error_errno(ENOTTY, "cannot draw on this kind of terminal");
	}
	set_handlers(on_ending, on_crash);
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	curs_set(0);
	set_escdelay(ESCAPE_DELAY_MS);
	set_styles();
	return NULL;
}

void paint_end(void)
{
	if (screen) {
		endwin();
		delscreen(TAKE(screen));
	}
	set_handlers(SIG_DFL, SIG_DFL);
	if (ending_signal && ending_signal != SIGINT)
		raise(ending_signal);
}

size_t paint_width(void)
{
	return MAX(COLS, 1);
}

static void paint_line(size_t row, const struct line *line, bool is_selected)
{
	if (wmove(stdscr, (int)row, 0) == ERR)
		return;
	FOR_EACH(piece, &line->pieces) {
		wattrset(stdscr, (int)(is_selected ? A_REVERSE : attributes[piece->style]));
		waddstr(stdscr, piece->text);
	}
	if (is_selected && line->columns < paint_width())
		whline(stdscr, ' ' | A_REVERSE, COLS);
	wattrset(stdscr, A_NORMAL);
}

// Paints lines `first` to `first + count`, as far as the page has them, from `row` down.
static void paint_page(const struct page *page, size_t first, size_t count, size_t row,
		       size_t selected)
{
	for (size_t i = first; i < MIN(first + count, page->lines.count); i++)
		paint_line(row + i - first, &page->lines.items[i], i == selected);
}

// `view->scroll` becomes the first line in sight, after any titles.
static void follow_cursor(const struct content *content, struct view *view, size_t rows)
{
	size_t count = content->body.page->lines.count, first = content->body.has_titles;
	if (content->body.links.count) {
		size_t top = content->body.links.items->line;
		view->cursor = MIN(MAX(view->cursor, top), count - 1);
		view->scroll = view->cursor == top ? 0 : MIN(view->scroll, view->cursor);
		view->scroll = MAX(view->scroll + rows, view->cursor + 1) - rows;
	}
	view->scroll = MAX(MIN(view->scroll, count - MIN(count, rows)), first);
}

size_t paint_content(const struct content *content, struct view *view)
{
	// On a small screen the head and the foot yield to the body.
	size_t height = MAX(LINES, 1), titles = content->body.has_titles;
	size_t head = MIN(content->head->lines.count, height / 2);
	size_t foot = MIN(content->foot->lines.count, MAX(height / 6, 1));
	size_t rows = height - MIN(height, head + foot + titles);
	follow_cursor(content, view, rows);
	werase(stdscr);
	paint_page(content->head, 0, head, 0, SIZE_MAX);
	paint_page(content->body.page, 0, titles, head, SIZE_MAX);
	paint_page(content->body.page, view->scroll, rows, head + titles,
		   content->body.links.count ? view->cursor : SIZE_MAX);
	paint_page(content->foot, 0, foot - 1, height - foot, SIZE_MAX);
	paint_page(content->foot, content->foot->lines.count - 1, 1, height - 1, SIZE_MAX);
	wrefresh(stdscr);
	return rows;
}

int paint_read_key(int64_t timeout_us)
{
	wtimeout(stdscr, (int)(MAX(timeout_us + MILLISECOND_US - 1, 0) / MILLISECOND_US));
	int key = ending_signal ? ERR : wgetch(stdscr);
	struct pollfd hang_up = { .fd = STDIN_FILENO };
	if (key == ERR)
		return ending_signal || poll(&hang_up, 1, 0) > 0 ? PAINT_ENDED : PAINT_NO_KEY;
	return key == KEY_RESIZE ? PAINT_RESIZED : key;
}
