#include "cli/screen/model.h"
#include "cli/query/watches.h"

void model_clear(struct model *model)
{
	FOR_EACH(view, &model->views)
		free(view->name);
	free(model->views.items);
	profile_free(model->profile);
	snapshot_free(model->snapshot);
	assessment_free(model->assessment);
	error_free(model->failure);
	*model = (struct model){ 0 };
}

static struct error *load(struct model *model)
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
	err = profile_load(model->source, &model->query, &profile);
	if (!err && view_needs_snapshot(model_view(model)->kind))
		err = snapshot_load(model->source, &model->query, &snapshot);
	if (err)
		return err;
	profile_free(model->profile);
	snapshot_free(model->snapshot);
	model->profile = TAKE(profile);
	model->snapshot = TAKE(snapshot);
	assessment_free(TAKE(model->assessment));
	struct criteria criteria = { .options.thresholds.stuck_us = model->threshold_us };
	if (!model->threshold_us)
		return NULL;
	return assessment_load(model->source, &model->query, &criteria, &model->assessment);
}

void model_load(struct model *model)
{
	error_free(model->failure);
	model->failure = load(model);
}

void model_step(struct model *model, int64_t delta_us)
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

void model_open(struct model *model, const struct view *view)
{
	PUSH(&model->views, (struct view){ view->kind, xstrdup(view->name), view->id });
}

void model_close_view(struct model *model)
{
	if (model->views.count > 1)
		free(model->views.items[--model->views.count].name);
}
