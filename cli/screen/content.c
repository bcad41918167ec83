#include "cli/screen/content.h"
#include "cli/render/terminal.h"
#include "cli/screen/keys.h"
#include "cli/views/stuck/explain.h"
#include "cli/views/summary.h"
#include "common/times.h"
#include <string.h>

static void add_state(struct page *page, const struct model *model)
{
	int64_t behind_us = model->extent.until_us - model->held_us;
	if (!model->held_us && model->is_recording)
		page_add(page, STYLE_GREEN, "LIVE");
	else if (!model->held_us)
		page_add(page, STYLE_RED, "NOT RECORDING");
	else if (behind_us < SECOND_US)
		page_add(page, STYLE_YELLOW, "PAUSED");
	else
		page_add(page, STYLE_YELLOW, "PAUSED %s back", duration_format(behind_us).text);
}

static void add_setting(struct page *page, const char *name, const char *value)
{
	page_add(page, STYLE_DIM, "  %s ", name);
	page_add(page, STYLE_CYAN, "%s", value);
}

static void add_banner(struct page *page, const struct assessment *assessment)
{
	const struct finding *worst = finding_root(*assessment->stuck.items);
	AUTO(free) char *reason = explain_answer(assessment);
	page_add(page, STYLE_ALERT, " STUCK ");
	page_add(page, STYLE_BOLD, " (press !) ");
	page_add(page, STYLE_RED, "%s: %s for %s", reason, finding_frame(worst)->function->name,
		 duration_format(window_length_us(worst->window)).text);
	page_end_line(page);
}

static void add_head(struct page *page, const struct model *model)
{
	page_add(page, STYLE_BOLD, "pmp top  ");
	add_state(page, model);
	add_setting(page, "window", duration_format(model->length_us).text);
	add_setting(page, "mode", mode_names[model->query.mode]);
	add_setting(page, "by", grouping_names[model->by]);
	add_setting(page, "sort", order_names[model->order]);
	page_end_line(page);
	if (model->assessment && model->assessment->stuck.count)
		add_banner(page, model->assessment);
	if (model->profile)
		summary_draw(page, model->source->name, model->profile);
	if (model->failure)
		page_add_wrapped(page, STYLE_RED, "%s", model->failure->message);
	page_end_line(page);
}

static void add_hints(struct page *page, const struct model *model)
{
	const char *const hints[][2] = {
		{ "?", "help" },
		{ "q", "quit" },
		{ model->views.count > 1 ? "Esc" : "Enter",
		  model->views.count > 1 ? "back" : "open" },
		{ "/", "filter" },
		{ "t", "threads" },
		{ "p", model->held_us ? "live" : "pause" },
		{ terminal_glyph("←→", "[]"), "time" },
		{ "m", "mode" },
		{ "b", "by" },
		{ "s", "sort" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
		size_t columns = terminal_columns(hints[i][0]) + 1 + strlen(hints[i][1]);
		if (page->open.columns + columns + 2 > page->width)
			break;
		page_add(page, STYLE_BOLD, "%s", hints[i][0]);
		page_add(page, STYLE_DIM, " %s  ", hints[i][1]);
	}
}

static void add_foot(struct page *page, const struct model *model)
{
	if (model->profile && model->profile->samples.count && model_view(model)->kind == VIEW_TOP)
		summary_draw_notes(page, model->profile);
	if (model->is_typing || *model->filter)
		page_add(page, STYLE_YELLOW, "Filter: %s%s  ", model->filter,
			 model->is_typing ? "_" : "");
	if (model->is_typing)
		page_add(page, STYLE_DIM, "Enter keeps it, Esc clears it");
	else
		add_hints(page, model);
	page_end_line(page);
}

struct content *content_new(const struct model *model, size_t width)
{
	struct content *content = NEW(struct content);
	*content = (struct content){ page_new(width), page_new(width), { page_new(width) } };
	add_head(content->head, model);
	if (model_view(model)->kind == VIEW_HELP)
		keys_draw_help(content->body.page);
	else
		body_fill(&content->body, model);
	add_foot(content->foot, model);
	return content;
}

void content_free(struct content *content)
{
	if (!content)
		return;
	FOR_EACH(link, &content->body.links)
		free(link->view.name);
	free(content->body.links.items);
	page_free(content->head);
	page_free(content->body.page);
	page_free(content->foot);
	free(content);
}
