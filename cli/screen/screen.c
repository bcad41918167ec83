#include "cli/screen/screen.h"
#include "cli/screen/keys.h"
#include "cli/screen/paint.h"

enum {
	// Refreshing takes at most this fraction of a core, however long the window.
	REST_PER_WORK = 20
};

struct screen {
	struct model model;
	struct content *content;
	int64_t refresh_us; // When the next is due, on the monotonic clock.
};

bool screen_is_possible(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static void update(struct screen *screen, enum effect effect)
{
	struct model *model = &screen->model;
	int64_t start_us = clock_us(CLOCK_MONOTONIC);
	if (view_needs_snapshot(model_view(model)->kind) && !model->snapshot)
		effect = EFFECT_RELOAD;
	if (effect == EFFECT_RELOAD)
		model_load(model);
	if (effect >= EFFECT_REBUILD) {
		content_free(screen->content);
		screen->content = content_new(model, paint_width());
	}
	int64_t end_us = clock_us(CLOCK_MONOTONIC);
	if (effect == EFFECT_RELOAD)
		screen->refresh_us = end_us + MAX(SECOND_US, REST_PER_WORK * (end_us - start_us));
}

static enum effect wait_for_change(struct screen *screen, size_t rows)
{
	int64_t left_us = screen->refresh_us - clock_us(CLOCK_MONOTONIC);
	int key = paint_read_key(screen->model.held_us ? SECOND_US : MIN(left_us, SECOND_US));
	if (key == PAINT_ENDED)
		return EFFECT_QUIT;
	if (key == PAINT_RESIZED)
		return EFFECT_REBUILD;
	if (key != PAINT_NO_KEY)
		return keys_apply(&screen->model, &screen->content->body, rows, key);
	bool is_due = !screen->model.held_us && clock_us(CLOCK_MONOTONIC) >= screen->refresh_us;
	return is_due ? EFFECT_RELOAD : EFFECT_REPAINT;
}

struct error *screen_run(struct source *source, const struct query *query,
			 const struct screen_options *options)
{
	struct error *err = paint_begin();
	if (err)
		return err;
	struct screen screen = { { source, *query, options->by, options->order,
				   window_length_us(query->window), options->threshold_us } };
	model_open(&screen.model, &(struct view){ VIEW_TOP });
	for (enum effect effect = EFFECT_RELOAD; effect != EFFECT_QUIT;) {
		update(&screen, effect);
		size_t rows = paint_content(screen.content, model_view(&screen.model));
		effect = wait_for_change(&screen, rows);
	}
	paint_end();
	content_free(screen.content);
	model_clear(&screen.model);
	return NULL;
}
