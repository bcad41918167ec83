#define NCURSES_NOMACROS
#include "cli/screen/model.h"
#include "cli/query/past.h"
#include "cli/query/watches.h"
#include <curses.h>
#include <string.h>

void model_clear(struct model *model)
{
	FOR_EACH(view, &model->views)
		free(view->name);
	free(model->views.items);
	profile_free(model->past);
	profile_free(model->profile);
	snapshot_free(model->snapshot);
	assessment_free(model->assessment);
	strip_clear(&model->strip);
	error_free(model->failure);
	*model = (struct model){ 0 };
}

// An hour is too much to read every second.
static void update_past(struct model *model)
{
	const struct query *query = &model->query, *old = &model->past_of;
	int64_t moved_us = query->window.since_us - old->window.since_us;
	if (model->past && moved_us >= 0 && moved_us < MINUTE_US && query->mode == old->mode &&
	    query->with_tasks == old->with_tasks)
		return;
	profile_free(model->past);
	model->past = past_load(model->source, model->profile);
	model->past_of = *query;
}

struct error *model_load(struct model *model)
{
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(snapshot_free) struct snapshot *snapshot = NULL;
	struct error *err = model->source->extent(model->source, &model->query, &model->extent);
	if (err)
		return err;
	int64_t until_us = model->held_us ? model->held_us : model->extent.until_us;
	model->is_recording =
		model->extent.until_us > clock_us(CLOCK_REALTIME) - LONGEST_SILENCE_US;
	model->query.window = (struct window){ until_us - model->length_us, until_us };
	model->query.with_tasks = model->query.mode == MODE_WALL && model->by == BY_STACK;
	err = profile_load(model->source, &model->query, &profile);
	if (!err && view_needs_snapshot(model_view(model)->kind))
		err = snapshot_load(model->source, &model->query, &snapshot);
	if (!err)
		err = strip_update(&model->strip, model->source, &model->query, model->extent,
				   model->threshold_us);
	if (err)
		return err;
	profile_free(model->profile);
	snapshot_free(model->snapshot);
	model->profile = TAKE(profile);
	model->snapshot = TAKE(snapshot);
	update_past(model);
	assessment_free(TAKE(model->assessment));
	struct criteria criteria = { .options.thresholds.stuck_us = model->threshold_us };
	if (!model->threshold_us)
		return NULL;
	return assessment_load(model->source, &model->query, &criteria, &model->assessment);
}

// Moves the window's end, within the recording. Reaching the newest sample makes it live again.
static void step_time(struct model *model, int64_t delta_us)
{
	// To the edge of a bucket, so that the window holds whole ones.
	int64_t until_us = model->query.window.until_us + delta_us + WINDOW_RESOLUTION_US - 1;
	int64_t earliest_us = model->extent.since_us + WINDOW_RESOLUTION_US;
	until_us = MAX(until_us, earliest_us);
	until_us -= until_us % WINDOW_RESOLUTION_US;
	if (until_us < model->extent.until_us)
		model->held_us = until_us;
	else
		model->held_us = delta_us > 0 ? 0 : model->query.window.until_us;
}

// Past the newest it is live again.
static void step_to_stall(struct model *model, int sign)
{
	int64_t at_us = strip_next_stall_us(&model->strip, model->query.window.until_us, sign);
	if (at_us || sign > 0)
		model->held_us = at_us;
}

static void open_view(struct model *model, const struct view *view)
{
	PUSH(&model->views, (struct view){ view->kind, xstrdup(view->name), view->id });
}

// The first one stays.
static void close_view(struct model *model)
{
	if (model->views.count > 1)
		free(model->views.items[--model->views.count].name);
}

enum {
	ESCAPE = 27,
	DELETE = 127,
};

enum action {
	MOVE_LINE,
	MOVE_PAGE,
	MOVE_TO_END,
	OPEN_ROW,
	GO_BACK,
	SHOW_THREADS,
	SHOW_STUCK,
	START_FILTER,
	CHANGE_ORDER,
	CHANGE_MODE,
	CHANGE_GROUPING,
	TOGGLE_PAUSE,
	STEP_BUCKET,
	STEP_WINDOW,
	STEP_STALL,
	CHANGE_LENGTH,
	SHOW_HELP,
	QUIT,
};

static const struct binding {
	enum action action;
	const char *names, *help;
	int forward[3], backward[3];
} bindings[] = {
	{ MOVE_LINE, "Up Down", "Move; also k and j", { KEY_DOWN, 'j' }, { KEY_UP, 'k' } },
	{ MOVE_PAGE, "PgUp PgDn", "Move by a page", { KEY_NPAGE }, { KEY_PPAGE } },
	{ MOVE_TO_END, "Home End", "Move to an end", { KEY_END, 'G' }, { KEY_HOME, 'g' } },
	{ OPEN_ROW, "Enter", "Open a row: callers, callees, lines", { '\r', '\n', KEY_ENTER } },
	{ GO_BACK, "Esc", "Go back, or clear the filter", { ESCAPE, KEY_BACKSPACE, DELETE } },
	{ SHOW_THREADS, "t", "Show the threads", { 't' } },
	{ SHOW_STUCK, "!", "Show what is stuck, and why", { '!' } },
	{ START_FILTER, "/", "Filter the rows by name", { '/' } },
	{ CHANGE_ORDER, "s", "Sort by self or total", { 's' } },
	{ CHANGE_MODE, "m", "Change the mode: active, cpu, wall", { 'm' } },
	{ CHANGE_GROUPING, "b B", "Change what a row is: function, line...", { 'b' }, { 'B' } },
	{ TOGGLE_PAUSE, "p Space", "Pause, or return to the present", { 'p', ' ' } },
	{ STEP_BUCKET,
	  "Left Right",
	  "Step 10s in time; also [ and ]",
	  { KEY_RIGHT, ']' },
	  { KEY_LEFT, '[' } },
	{ STEP_WINDOW, "< >", "Step a whole window in time", { '>' }, { '<' } },
	{ STEP_STALL,
	  "e E",
	  "Go back or on to a stall: ~ in the strip, or ! if stuck",
	  { 'E' },
	  { 'e' } },
	{ CHANGE_LENGTH, "- +", "Shorten or lengthen the window", { '+', '=' }, { '-' } },
	{ SHOW_HELP, "?", "Show these keys", { '?', 'h', KEY_F(1) } },
	{ QUIT, "q", "Quit", { 'q', KEY_F(10) } },
};

// The cursor moves through lines that open something. Elsewhere the keys scroll.
static enum effect move_by(struct view *view, const struct body *body, ptrdiff_t lines)
{
	size_t *position = body->links.count ? &view->cursor : &view->scroll;
	*position = MAX((ptrdiff_t)*position + lines, 0);
	return EFFECT_REPAINT;
}

// Text between two links is skipped, but text after the last can be reached.
static ptrdiff_t lines_to_link(const struct view *view, const struct body *body, ptrdiff_t rows,
			       int sign)
{
	ptrdiff_t nearest = PTRDIFF_MAX;
	FOR_EACH(link, &body->links) {
		ptrdiff_t distance = sign * ((ptrdiff_t)link->line - (ptrdiff_t)view->cursor);
		if (distance > 0)
			nearest = MIN(nearest, distance);
	}
	return sign * (nearest < rows / 2 ? nearest : 1);
}

static enum effect toggle_view(struct model *model, enum view_kind kind)
{
	if (model_view(model)->kind == kind)
		close_view(model);
	else
		open_view(model, &(struct view){ kind });
	return EFFECT_REBUILD;
}

static int64_t next_length_us(int64_t now_us, int sign)
{
	static const int64_t lengths_us[] = { 10 * SECOND_US, 30 * SECOND_US, MINUTE_US,
					      5 * MINUTE_US,  15 * MINUTE_US, HOUR_US };
	for (size_t i = 0; i < ARRAY_SIZE(lengths_us); i++) {
		int64_t length_us = lengths_us[sign > 0 ? i : ARRAY_SIZE(lengths_us) - 1 - i];
		if (sign * (length_us - now_us) > 0)
			return length_us;
	}
	return now_us;
}

// `sign` is -1 for the backward key of a pair, and otherwise 1.
static enum effect act(struct model *model, const struct body *body, ptrdiff_t rows,
		       enum action action, int sign)
{
	struct view *view = model_view(model);
	switch (action) {
	case MOVE_LINE:
		return move_by(view, body, lines_to_link(view, body, rows, sign));
	case MOVE_PAGE:
		return move_by(view, body, sign * rows);
	case MOVE_TO_END:
		return move_by(view, body, sign * (ptrdiff_t)body->page->lines.count);
	case OPEN_ROW:
		FOR_EACH(link, &body->links)
			if (link->line == view->cursor) {
				open_view(model, &link->view);
				return EFFECT_REBUILD;
			}
		return EFFECT_REPAINT;
	case GO_BACK:
		if (model->views.count == 1)
			*model->filter = '\0';
		close_view(model);
		return EFFECT_REBUILD;
	case SHOW_THREADS:
		return toggle_view(model, VIEW_THREADS);
	case SHOW_STUCK:
		return toggle_view(model, VIEW_STUCK);
	case SHOW_HELP:
		return toggle_view(model, VIEW_HELP);
	case START_FILTER:
		while (model_view(model)->kind != VIEW_TOP &&
		       model_view(model)->kind != VIEW_THREADS)
			close_view(model);
		model->is_typing = true;
		return EFFECT_REBUILD;
	case CHANGE_ORDER:
		model->order = model->order == ORDER_SELF ? ORDER_TOTAL : ORDER_SELF;
		return EFFECT_REBUILD;
	case CHANGE_MODE:
		model->query.mode = (model->query.mode + 1) % MODE_COUNT;
		return EFFECT_RELOAD;
	case CHANGE_GROUPING:
		while (model->views.count > 1)
			close_view(model);
		model->by = ((int)model->by + GROUPING_COUNT + sign) % GROUPING_COUNT;
		model_view(model)->cursor = 0;
		return model->query.mode == MODE_WALL ? EFFECT_RELOAD
						      : EFFECT_REBUILD; // For the tasks.
	case TOGGLE_PAUSE:
		model->held_us = model->held_us ? 0 : model->query.window.until_us;
		return model->held_us ? EFFECT_REBUILD : EFFECT_RELOAD;
	case STEP_BUCKET:
		step_time(model, sign * WINDOW_RESOLUTION_US);
		return EFFECT_RELOAD;
	case STEP_WINDOW:
		step_time(model, sign * MAX(model->length_us, WINDOW_RESOLUTION_US));
		return EFFECT_RELOAD;
	case STEP_STALL:
		step_to_stall(model, sign);
		return EFFECT_RELOAD;
	case CHANGE_LENGTH:
		model->length_us = next_length_us(model->length_us, sign);
		return EFFECT_RELOAD;
	case QUIT:
		break;
	}
	return EFFECT_QUIT;
}

void model_draw_keys(struct page *page)
{
	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++) {
		page_add(page, STYLE_BOLD, "%-12s", bindings[i].names);
		page_add_wrapped(page, STYLE_PLAIN, "%s", bindings[i].help);
	}
}

enum effect model_press_key(struct model *model, const struct body *body, size_t rows, int key)
{
	if (model->is_typing) {
		size_t length = strlen(model->filter);
		if (key == ESCAPE) {
			length = 0;
		} else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
			while (length && (model->filter[--length] & 0xc0) == 0x80)
				; // The rest of a UTF-8 character.
		} else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof model->filter) {
			model->filter[length++] = (char)key;
		}
		model->filter[length] = '\0';
		model->is_typing = key != ESCAPE && key != '\r' && key != '\n' && key != KEY_ENTER;
		model_view(model)->cursor = 0;
		return EFFECT_REBUILD;
	}
	for (const struct binding *b = bindings; b < bindings + ARRAY_SIZE(bindings); b++)
		for (size_t i = 0; key && i < ARRAY_SIZE(b->forward); i++)
			if (key == b->forward[i] || key == b->backward[i])
				return act(model, body, (ptrdiff_t)rows, b->action,
					   key == b->forward[i] ? 1 : -1);
	return EFFECT_REPAINT;
}
