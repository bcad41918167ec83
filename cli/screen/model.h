// What the screen is looking at, and the data for it.
#pragma once
#include "cli/query/ranking.h"
#include "cli/query/snapshot.h"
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
	struct snapshot *snapshot; // Only while a view needs it.
	struct assessment *assessment; // Or NULL.
	struct error *failure; // Of the last load, which left the older data in place.
};

void model_clear(struct model *model);
// Reads the data again.
void model_load(struct model *model);
// Moves the window's end, within the recording. Reaching the newest sample makes it live again.
void model_step(struct model *model, int64_t delta_us);

// Copies the view.
void model_open(struct model *model, const struct view *view);
void model_close_view(struct model *model); // The first one stays.

static inline struct view *model_view(const struct model *model)
{
	return &model->views.items[model->views.count - 1];
}
