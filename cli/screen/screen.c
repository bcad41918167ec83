#define NCURSES_NOMACROS
#include "cli/screen/screen.h"
#include "cli/render/terminal.h"
#include "cli/screen/content.h"
#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>

enum {
	ESCAPE_DELAY_MS = 50,
	// Refreshing takes at most this fraction of a core, however long the window.
	REST_PER_WORK = 20,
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

// If a signal other than Ctrl-C asked the program to end, this is where it does.
static void release_terminal(void)
{
	if (screen) {
		endwin();
		delscreen(TAKE(screen));
	}
	set_handlers(SIG_DFL, SIG_DFL);
	if (ending_signal && ending_signal != SIGINT)
		raise(ending_signal);
}

// Takes over the terminal. From here to release_terminal, even a crash gives it back first.
static struct error *take_terminal(void)
{
	use_tioctl(true); // Or $COLUMNS would pin the size.
	screen = newterm(NULL, stdout, stdin);
	if (!screen || !tigetstr("cup")) {
		release_terminal();
		return error_errno(ENOTTY, "cannot draw on this kind of terminal");
	}
	set_handlers(on_ending, on_crash);
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	curs_set(0);
	set_escdelay(ESCAPE_DELAY_MS);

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
		return NULL;
	short background = use_default_colors() == OK ? -1 : COLOR_BLACK;
	for (int style = 0; style < STYLE_COUNT; style++)
		if (colours[style] && init_pair((short)style, colours[style], background) == OK)
			attributes[style] |= COLOR_PAIR(style);

	return NULL;
}

// Paints lines `first` to `first + count`, as far as the page has them, from `row` down.
static void paint_page(const struct page *page, size_t first, size_t count, size_t row,
		       size_t selected)
{
	for (size_t i = first; i < MIN(first + count, page->lines.count); i++) {
		const struct line *line = &page->lines.items[i];
		if (wmove(stdscr, (int)(row + i - first), 0) == ERR)
			return;
		FOR_EACH(piece, &line->pieces) {
			wattrset(stdscr,
				 (int)(i == selected ? A_REVERSE : attributes[piece->style]));
			waddstr(stdscr, piece->text);
		}
		if (i == selected && line->columns < (size_t)COLS)
			whline(stdscr, ' ' | A_REVERSE, COLS);
		wattrset(stdscr, A_NORMAL);
	}
}

// Keeps the view's cursor on the body and in sight, and returns how many of its lines are.
static size_t paint_content(const struct content *content, struct view *view)
{
	// On a small screen the head and the foot yield to the body.
	size_t height = MAX(LINES, 1), titles = content->body.has_titles;
	size_t head = MIN(content->head->lines.count, height / 2);
	size_t foot = MIN(content->foot->lines.count, MAX(height / 6, 1));
	size_t rows = height - MIN(height, head + foot + titles);

	// `view->scroll` becomes the first line in sight, after any titles.
	size_t count = content->body.page->lines.count;
	if (content->body.links.count) {
		size_t top = content->body.links.items->line;
		view->cursor = MIN(MAX(view->cursor, top), count - 1);
		view->scroll = view->cursor == top ? 0 : MIN(view->scroll, view->cursor);
		view->scroll = MAX(view->scroll + rows, view->cursor + 1) - rows;
	}
	view->scroll = MAX(MIN(view->scroll, count - MIN(count, rows)), titles);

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

bool screen_is_possible(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       tcgetpgrp(STDIN_FILENO) == getpgrp();
}

// `refresh_us` is when the next load is due, on the monotonic clock.
static enum effect wait_for_change(struct model *model, const struct body *body, size_t rows,
				   int64_t refresh_us)
{
	int64_t left_us =
		model->held_us ? SECOND_US : MIN(refresh_us - clock_us(CLOCK_MONOTONIC), SECOND_US);
	wtimeout(stdscr, (int)(MAX(left_us + MILLISECOND_US - 1, 0) / MILLISECOND_US));
	int key = ending_signal ? ERR : wgetch(stdscr);
	if (key == KEY_RESIZE)
		return EFFECT_REBUILD;
	if (key != ERR)
		return model_press_key(model, body, rows, key);
	struct pollfd hang_up = { .fd = STDIN_FILENO };
	if (ending_signal || poll(&hang_up, 1, 0) > 0)
		return EFFECT_QUIT;
	bool is_due = !model->held_us && clock_us(CLOCK_MONOTONIC) >= refresh_us;
	return is_due ? EFFECT_RELOAD : EFFECT_REPAINT;
}

struct error *screen_run(struct source *source, const struct query *query, enum grouping by,
			 enum order order, int64_t threshold_us)
{
	struct error *err = take_terminal();
	if (err)
		return err;
	struct model model = { source,      *query, by, order, window_length_us(query->window),
			       threshold_us };
	struct content *content = NULL;
	int64_t refresh_us = 0;
	PUSH(&model.views, { VIEW_TOP });
	for (enum effect effect = EFFECT_RELOAD; effect != EFFECT_QUIT;) {
		int64_t start_us = clock_us(CLOCK_MONOTONIC);
		if (view_needs_snapshot(model_view(&model)->kind) && !model.snapshot)
			effect = EFFECT_RELOAD;
		if (effect == EFFECT_RELOAD) {
			error_free(model.failure);
			model.failure = model_load(&model);
		}
		if (effect >= EFFECT_REBUILD) {
			content_free(content);
			content = content_new(&model, (size_t)MAX(COLS, 1));
		}
		int64_t end_us = clock_us(CLOCK_MONOTONIC);
		if (effect == EFFECT_RELOAD)
			refresh_us = end_us + MAX(SECOND_US, REST_PER_WORK * (end_us - start_us));
		size_t rows = paint_content(content, model_view(&model));
		effect = wait_for_change(&model, &content->body, rows, refresh_us);
	}
	release_terminal();
	content_free(content);
	model_clear(&model);
	return NULL;
}
