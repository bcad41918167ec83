#include "cli/screen/content.h"
#include "cli/query/tree.h"
#include "cli/render/frames.h"
#include "cli/render/terminal.h"
#include "cli/views/lines.h"
#include "cli/views/overview.h"
#include "cli/views/ranked_rows.h"
#include "cli/views/stuck/explain.h"
#include "cli/views/stuck/stuck.h"
#include "cli/views/summary.h"
#include "cli/views/thread_dump.h"
#include "common/text.h"
#include "common/times.h"

enum {
	MOST_ROWS = 1000,
	MOST_NEIGHBOURS = 8,
	MOST_STACKS = 20,
	FRAMES_PER_THREAD = 6,
};

static void add_top(struct body *body, const struct model *model)
{
	AUTO(ranking_free)
	struct ranking *ranking = ranking_new(model->profile, model->by, model->order);
	size_t kept = 0;
	FOR_EACH(row, &ranking->rows) {
		AUTO(free)
		char *label =
			*model->filter ? ranking_label(ranking->by, row->sample, row->frame) : NULL;
		if (!label || strcasestr(label, model->filter))
			ranking->rows.items[kept++] = *row;
	}
	ranking->rows.count = kept;
	AUTO(table_free) struct table *table = ranked_rows_table(ranking, MOST_ROWS);
	table_draw(table, body->page);
	body->has_titles = ranking->rows.count;
	for (size_t i = 0; i < MIN(ranking->rows.count, MOST_ROWS); i++) {
		const struct rank *row = &ranking->rows.items[i];
		const struct thread *thread = row->sample->thread;
		struct view view = { VIEW_ROW };
		if (row->frame && model->by != BY_MODULE)
			view = (struct view){ VIEW_FUNCTION, xstrdup(row->frame->function->name) };
		else
			view.name = ranking_label(model->by, row->sample, row->frame);
		if (model->by == BY_THREAD || model->by == BY_PROCESS)
			view.id = model->by == BY_THREAD ? thread->id : thread->process->id;
		PUSH(&body->links, { i + 1, view });
	}
	if (!model->profile->samples.count) {
		summary_draw_notes(body->page, model->profile);
		page_add_wrapped(body->page, STYLE_PLAIN, "Press t to see where the threads are.");
	} else if (!ranking->rows.count) {
		page_add_wrapped(body->page, STYLE_YELLOW, "No row matches the filter.");
	}
}

static int by_weight(const void *left, const void *right, void *weights)
{
	const struct snapshot_thread *a = left, *b = right;
	double a_us = *MAP_GET(weights, a->thread->id, double),
	       b_us = *MAP_GET(weights, b->thread->id, double);
	if (a_us != b_us)
		return a_us > b_us ? -1 : 1;
	return (a->thread->tid > b->thread->tid) - (a->thread->tid < b->thread->tid);
}

static void add_threads(struct body *body, const struct model *model)
{
	static const struct column columns[] = {
		{ "PID", NULL, COLUMN_RIGHT | COLUMN_OPTIONAL },
		{ "TID", NULL, COLUMN_RIGHT },
		{ "THREAD", NULL, COLUMN_SHRINKS },
		{ "SHARE", NULL, COLUMN_RIGHT, STYLE_BOLD },
		{ "STATE", NULL, COLUMN_SHRINKS },
		{ "FOR", NULL, COLUMN_RIGHT },
		{ "IN", NULL, COLUMN_SHRINKS | COLUMN_KEEPS_START },
	};
	AUTO(table_free) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	struct snapshot *snapshot = model->snapshot;
	AUTO(map_clear) struct map weights = { 0 };
	FOR_EACH(sample, &model->profile->samples)
		*MAP_GET(&weights, sample->thread->id, double) += sample->weight_us;
	if (snapshot->threads.count)
		qsort_r(snapshot->threads.items, snapshot->threads.count,
			sizeof(struct snapshot_thread), by_weight, &weights);
	FOR_EACH(seen, &snapshot->threads) {
		size_t own = 0;
		while (seen->stack->frames[own] != stack_own_frame(seen->stack))
			own++;
		AUTO(free) char *stack = stack_summary(seen->stack, own, FRAMES_PER_THREAD, false);
		if (!strcasestr(seen->thread->name, model->filter) &&
		    !strcasestr(stack, model->filter))
			continue;
		double weight_us = *MAP_GET(&weights, seen->thread->id, double);
		AUTO(free) char *wait = wait_describe(seen->wait);
		TABLE_ADD(table, CELL(ID, seen->thread->process->pid), CELL(ID, seen->thread->tid),
			  TEXT_CELL(seen->thread->name),
			  CELL(PERCENT, profile_percent(model->profile, weight_us)),
			  STYLED_CELL(wait, style_of_activity(seen->wait.activity)),
			  seen->asleep_us ? CELL(DURATION, seen->asleep_us) : TEXT_CELL(NULL),
			  TEXT_CELL(stack));
		PUSH(&body->links,
		     { body->links.count + 1, { VIEW_THREAD, .id = seen->thread->id } });
	}
	table_draw(table, body->page);
	body->has_titles = body->links.count;
	if (!body->links.count)
		page_add_wrapped(body->page, STYLE_YELLOW, "No thread matches.");
}

static void add_thread(struct body *body, const struct model *model)
{
	struct snapshot one = { 0 };
	FOR_EACH(seen, &model->snapshot->threads)
		if (seen->thread->id == model_view(model)->id) {
			one.threads.items = seen;
			one.threads.count = 1;
		}
	thread_dump_draw(&one, body->page);
	if (!one.threads.count)
		page_add_wrapped(body->page, STYLE_YELLOW,
				 "The thread was not there at this time.");
}

static void add_neighbours(struct body *body, const struct profile *profile,
			   const struct node *node, const char *title)
{
	struct page *page = body->page;
	page_skip_line(page);
	page_add_wrapped(page, STYLE_BOLD, "%s%s", title, node->children.count ? "" : " none");
	for (size_t i = 0; i < MIN(node->children.count, MOST_NEIGHBOURS); i++) {
		const struct node *child = node->children.items[i];
		PUSH(&body->links,
		     { page->lines.count, { VIEW_FUNCTION, xstrdup(child->function->name) } });
		page_add(page, STYLE_PLAIN, "%5.1f%%  ", profile_percent(profile, child->total_us));
		page_add_name(page, function_style(child->function), child->function->name, 0);
		page_end_line(page);
	}
	if (node->children.count > MOST_NEIGHBOURS)
		page_add_wrapped(page, STYLE_DIM, "... and %zu more",
				 node->children.count - MOST_NEIGHBOURS);
}

static void add_function(struct body *body, const struct model *model)
{
	const struct profile *profile = model->profile;
	const char *name = model_view(model)->name;
	size_t count = catalog_function_count(profile->catalog);
	AUTO(free) bool *chosen = xcalloc(count, sizeof *chosen);
	for (size_t i = 0; i < count; i++)
		chosen[i] = text_equal(catalog_function_at(profile->catalog, i)->name, name);
	AUTO(tree_free) struct tree *callers = tree_new(profile, chosen, TOWARD_CALLERS, 0, 2);
	AUTO(tree_free) struct tree *callees = tree_new(profile, chosen, TOWARD_CALLEES, 0, 2);
	AUTO(ranking_free) struct ranking *lines = ranking_new(profile, BY_LINE, ORDER_SELF);
	if (!callers->root.children.count)
		page_add_wrapped(body->page, STYLE_YELLOW, "%s has no time in this window.", name);
	FOR_EACH(node, &callers->root.children) {
		const struct function *function = (*node)->function;
		page_skip_line(body->page);
		page_add_wrapped(body->page, STYLE_CYAN, "%s in %s: %.1f%% self, %.1f%% total%s",
				 name, function->module ? function->module : "no module",
				 profile_percent(profile, (*node)->self_us),
				 profile_percent(profile, (*node)->total_us),
				 (*node)->recursive ? ", recursive" : "");
		add_neighbours(body, profile, *node, "Callers:");
		const struct node *same = &callees->root;
		FOR_EACH(other, &callees->root.children)
			same = (*other)->function == function ? *other : same;
		add_neighbours(body, profile, same, "Callees:");
	}
	lines_draw(&(struct lines_request){ lines, chosen }, body->page);
}

static bool is_behind_row(const struct model *model, const struct sample *sample)
{
	const struct view *view = model_view(model);
	if (view->id)
		return view->id ==
		       (model->by == BY_THREAD ? sample->thread->id : sample->thread->process->id);
	for (size_t i = 0; i < (model->by == BY_MODULE ? sample->stack->depth : 1); i++) {
		const struct frame *frame =
			model->by == BY_MODULE ? sample->stack->frames[i] : NULL;
		AUTO(free) char *label = ranking_label(model->by, sample, frame);
		if (text_equal(label, view->name))
			return true;
	}
	return false;
}

static void add_row(struct body *body, const struct model *model)
{
	// The same totals, so that shares stay shares of the whole.
	struct profile part = *model->profile;
	memset(&part.samples, 0, sizeof part.samples);
	FOR_EACH(sample, &model->profile->samples)
		if (is_behind_row(model, sample))
			PUSH(&part.samples, *sample);
	AUTO(ranking_free) struct ranking *ranking = ranking_new(&part, BY_STACK, ORDER_SELF);
	ranking->rows.count = MIN(ranking->rows.count, MOST_STACKS);
	if (model->by != BY_STACK)
		page_add_wrapped(body->page, STYLE_CYAN, "The heaviest stacks of %s",
				 model_view(model)->name);
	ranked_rows_draw(ranking, MOST_STACKS, body->page);
	if (!ranking->rows.count)
		page_add_wrapped(body->page, STYLE_YELLOW, "It has no time in this window.");
	free(part.samples.items);
}

static void add_stuck(struct body *body, const struct model *model)
{
	if (!model->assessment)
		return;
	AUTO(free) char *reason = explain_answer(model->assessment);
	page_add_wrapped(body->page, STYLE_BOLD, "%s", reason);
	stuck_draw(model->assessment, body->page);
}

static void add_setting(struct page *page, const char *name, const char *value)
{
	page_add(page, STYLE_DIM, "  %s ", name);
	page_add(page, STYLE_CYAN, "%s", value);
}

static void add_head(struct page *page, const struct model *model)
{
	page_add(page, STYLE_BOLD, "pmp top  ");
	int64_t behind_us = model->extent.until_us - model->held_us;
	if (!model->held_us && model->is_recording)
		page_add(page, STYLE_GREEN, "LIVE");
	else if (!model->held_us)
		page_add(page, STYLE_RED, "NOT RECORDING");
	else if (behind_us < SECOND_US)
		page_add(page, STYLE_YELLOW, "PAUSED");
	else
		page_add(page, STYLE_YELLOW, "PAUSED %s back", duration_format(behind_us).text);
	add_setting(page, "window", duration_format(model->length_us).text);
	add_setting(page, "mode", mode_names[model->query.mode]);
	add_setting(page, "by", grouping_names[model->by]);
	add_setting(page, "sort", order_names[model->order]);
	page_end_line(page);

	if (model->assessment && model->assessment->stuck.count) {
		const struct finding *worst = finding_root(*model->assessment->stuck.items);
		AUTO(free) char *reason = explain_answer(model->assessment);
		page_add(page, STYLE_ALERT, " STUCK ");
		page_add(page, STYLE_BOLD, " (press !) ");
		page_add(page, STYLE_RED, "%s: %s for %s", reason,
			 finding_frame(worst)->function->name,
			 duration_format(window_length_us(worst->window)).text);
		page_end_line(page);
	}
	if (model_view(model)->kind == VIEW_HELP) // The keys need the room.
		return;
	strip_draw(&model->strip, model->query.window, page);
	if (model->profile && model_view(model)->kind == VIEW_TOP)
		overview_draw(page, model->profile, model->past);
	if (model->profile)
		summary_draw_source(page, model->source->name, model->profile);
	if (model->failure)
		page_add_wrapped(page, STYLE_RED, "%s", model->failure->message);
	page_end_line(page);
}

static void add_foot(struct page *page, const struct model *model)
{
	if (model->profile && model->profile->samples.count && model_view(model)->kind == VIEW_TOP)
		summary_draw_warnings(page, model->profile);
	if (model->is_typing || *model->filter)
		page_add(page, STYLE_YELLOW, "Filter: %s%s  ", model->filter,
			 model->is_typing ? "_" : "");
	if (model->is_typing)
		page_add(page, STYLE_DIM, "Enter keeps it, Esc clears it");
	else {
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
	page_end_line(page);
}

static void (*const builders[])(struct body *, const struct model *) = {
	[VIEW_TOP] = add_top, [VIEW_THREADS] = add_threads, [VIEW_FUNCTION] = add_function,
	[VIEW_ROW] = add_row, [VIEW_THREAD] = add_thread,   [VIEW_STUCK] = add_stuck,
};

struct content *content_new(const struct model *model, size_t width)
{
	struct content *content = NEW(struct content);
	*content = (struct content){ page_new(width), page_new(width), { page_new(width) } };
	add_head(content->head, model);
	enum view_kind kind = model_view(model)->kind;
	if (kind == VIEW_HELP)
		model_draw_keys(content->body.page);
	else if (model->profile && (model->snapshot || !view_needs_snapshot(kind)))
		builders[kind](&content->body, model);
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
