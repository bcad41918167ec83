#include "cli/screen/screen.h"
#include "cli/screen/keys.h"
#include "cli/screen/paint.h"

enum {
	// Refreshing takes at most this fraction of a core, however long the window.
	REST_PER_WORK = 20
};

bool screen_is_possible(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
	       tcgetpgrp(STDIN_FILENO) == getpgrp();
}

// `refresh_us` is when the next load is due, on the monotonic clock.
static enum effect wait_for_change(struct model *model, const struct body *body, size_t rows,
				   int64_t refresh_us)
{
	int64_t left_us = refresh_us - clock_us(CLOCK_MONOTONIC);
	int key = paint_read_key(model->held_us ? SECOND_US : MIN(left_us, SECOND_US));
	if (key == PAINT_ENDED)
		return EFFECT_QUIT;
	if (key == PAINT_RESIZED)
		return EFFECT_REBUILD;
	if (key != PAINT_NO_KEY)
		return keys_apply(model, body, rows, key);
	bool is_due = !model->held_us && clock_us(CLOCK_MONOTONIC) >= refresh_us;
	return is_due ? EFFECT_RELOAD : EFFECT_REPAINT;
}

struct error *screen_run(struct source *source, const struct query *query, enum grouping by,
			 enum order order, int64_t threshold_us)
{
	struct error *err = paint_begin();
	if (err)
		return err;
	struct model model = { source,      *query, by, order, window_length_us(query->window),
			       threshold_us };
	struct content *content = NULL;
	int64_t refresh_us = 0;
	model_open(&model, &(struct view){ VIEW_TOP });
	for (enum effect effect = EFFECT_RELOAD; effect != EFFECT_QUIT;) {
		int64_t start_us = clock_us(CLOCK_MONOTONIC);
		if (view_needs_snapshot(model_view(&model)->kind) && !model.snapshot)
			effect = EFFECT_RELOAD;
		if (effect == EFFECT_RELOAD)
			model_load(&model);
		if (effect >= EFFECT_REBUILD) {
			content_free(content);
			content = content_new(&model, paint_width());
		}
		int64_t end_us = clock_us(CLOCK_MONOTONIC);
		if (effect == EFFECT_RELOAD)
			refresh_us = end_us + MAX(SECOND_US, REST_PER_WORK * (end_us - start_us));
		size_t rows = paint_content(content, model_view(&model));
		effect = wait_for_change(&model, &content->body, rows, refresh_us);
	}
	paint_end();
	content_free(content);
	model_clear(&model);
	return NULL;
}
