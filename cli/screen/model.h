// What the screen is looking at, the data for it, and what each key does to that.
#pragma once
#include "cli/query/ranking.h"
#include "cli/query/snapshot.h"
#include "cli/render/page.h"
#include "cli/screen/strip.h"
#include "cli/verdict/assessment.h"

enum view_kind {
	VIEW_TOP,
	VIEW_THREADS,
	VIEW_FUNCTION, // Its callers, callees and lines.
	VIEW_ROW, // The stacks behind a row that is not a function.
	VIEW_THREAD, // One thread's stack.
	VIEW_STUCK,
	VIEW_HELP,
};

static inline bool view_needs_snapshot(enum view_kind kind)
{
	return kind == VIEW_THREADS || kind == VIEW_THREAD;
}

// It names its subject instead of pointing to it, because the data is replaced every second.
struct view {
	enum view_kind kind;
	char *name; // A function's, or a row's label. Owned.
	int64_t id; // Of a thread or a process, or 0.
	size_t cursor, scroll; // Lines of the body.
};

struct model {
	struct source *source;
	struct query query;
	enum grouping by;
	enum order order;
	int64_t length_us; // Of the window.
	int64_t threshold_us; // How long counts as stuck.
	int64_t held_us; // Where the window ends while it is paused or in the past; 0 if live.
	char filter[64];
	bool is_typing; // Keys go to the filter.
	VEC(struct view) views; // The last is shown, and Escape returns to the one before.

	struct window extent;
	bool is_recording;
	struct profile *profile; // NULL until the first load succeeds.
	struct profile *past; // What came before it, or NULL.
	struct query past_of; // The query that this was loaded for.
	struct snapshot *snapshot; // Only while a view needs it.
	struct assessment *assessment; // Or NULL.
	struct strip strip;
	struct error *failure; // Of the last load.
};

// A line of the body, and the view that Enter opens from it.
struct link {
	size_t line;
	struct view view;
};

// The middle of the screen.
struct body {
	struct page *page;
	bool has_titles; // The first line stays put while the rest scrolls.
	VEC(struct link) links; // By line.
};

// What the screen has to do next. Each includes those before it, except the last.
enum effect {
	EFFECT_REPAINT,
	EFFECT_REBUILD,
	EFFECT_RELOAD,
	EFFECT_QUIT,
};

void model_clear(struct model *model);
// Reads the data again. A failure leaves the older data in place.
MUST_USE struct error *model_load(struct model *model);
// `key` is from ncurses' getch. `rows` is how many lines of the body are in sight.
enum effect model_press_key(struct model *model, const struct body *body, size_t rows, int key);
void model_draw_keys(struct page *page);

static inline struct view *model_view(const struct model *model)
{
	return &model->views.items[model->views.count - 1];
}
