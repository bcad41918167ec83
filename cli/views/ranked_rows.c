#include "cli/views/ranked_rows.h"
#include "cli/render/frames.h"
#include "cli/render/terminal.h"
#include "common/times.h"
#include <math.h>
#include <string.h>

enum {
	FRAMES_IN_SUMMARY = 8,
	NAME = COLUMN_SHRINKS | COLUMN_JOINED, // It follows the mark of the user's code.
	EXTRA = COLUMN_SHRINKS | COLUMN_OPTIONAL,
};

void ranked_rows_add_share(struct table *table, const struct profile *profile, double weight_us)
{
	enum style style = weight_us > 0 ? STYLE_PLAIN : STYLE_DIM;
	AUTO(free)
	char *threads =
		profile->thread_us > 0 ? xasprintf("%.0f", weight_us / profile->thread_us) : NULL;
	TABLE_ADD(table, { CELL_PERCENT, profile_percent(profile, weight_us), .style = style },
		  { CELL_MARGIN, profile_margin(profile, weight_us), threads ? "" : NULL },
		  { CELL_DURATION, weight_us, threads, .style = style });
}

static bool is_site(const struct rank *row, enum grouping by)
{
	return by == BY_SITE || (by == BY_PLACE && !row->frame);
}

static const struct frame *frame_of(const struct rank *row, enum grouping by)
{
	return is_site(row, by) ? sample_site(row->sample).frame : row->frame;
}

static const char *mark_of(const struct rank *row, enum grouping by)
{
	return by == BY_MODULE ? "" : frame_mark(frame_of(row, by));
}

static void add_frame_keys(struct table *table, const struct rank *row, enum grouping by)
{
	const struct frame *frame =
		by == BY_STACK ? row->sample->stack->frames[0] : frame_of(row, by);
	bool has_line = by == BY_LINE || is_site(row, by);
	const struct function *function = frame ? frame->function : NULL;
	if (!function || by == BY_MODULE) {
		const char *module = function ? function->module : NULL;
		TABLE_ADD(table, TEXT_CELL(NULL), TEXT_CELL(NULL), TEXT_CELL(NULL),
			  TEXT_CELL(function && !module ? function->name : module), TEXT_CELL(NULL),
			  CELL(ID, 0));
		return;
	}
	TABLE_ADD(table, TEXT_CELL(function->name), TEXT_CELL(function->symbol),
		  TEXT_CELL(unnamed_caller(function, row->sample->stack)),
		  TEXT_CELL(function->module),
		  TEXT_CELL(has_line || !function->file ? frame->file : function->file),
		  CELL(ID, has_line ? frame->line : 0));
}

// What a row is, for each grouping. The columns end at the first that is all zero.
static const struct column label_columns[GROUPING_COUNT][7] = {
	[BY_PLACE] = { { "FUNCTION OR WAIT", "place", NAME },
		       { "MODULE", NULL, EXTRA, STYLE_DIM },
		       { "FILE", NULL, EXTRA, STYLE_DIM } },
	[BY_FUNCTION] = { { "FUNCTION", NULL, NAME },
			  { "MODULE", NULL, EXTRA, STYLE_DIM },
			  { "FILE", NULL, EXTRA, STYLE_DIM } },
	[BY_LINE] = { { "FUNCTION", NULL, NAME },
		      { "LINE", NULL, COLUMN_SHRINKS },
		      { "MODULE", NULL, EXTRA, STYLE_DIM } },
	[BY_MODULE] = { { "MODULE", NULL, COLUMN_SHRINKS } },
	[BY_THREAD] = { { "PID", "pid", COLUMN_RIGHT },
			{ "TID", "tid", COLUMN_RIGHT },
			{ "THREAD", "name", COLUMN_SHRINKS },
			{ NULL, "host" },
			{ "OFTEN IN", NULL, EXTRA, STYLE_DIM } },
	[BY_HOST] = { { "HOST", "host", COLUMN_SHRINKS },
		      { "OFTEN IN", NULL, COLUMN_SHRINKS, STYLE_DIM } },
	[BY_UNIT] = { { "UNIT", "unit", COLUMN_SHRINKS },
		      { "OFTEN IN", NULL, COLUMN_SHRINKS, STYLE_DIM } },
	[BY_CONTAINER] = { { "CONTAINER", "container", COLUMN_SHRINKS },
			   { "OFTEN IN", NULL, COLUMN_SHRINKS, STYLE_DIM } },
	[BY_NAME] = { { "NAME", "name", COLUMN_SHRINKS },
		      { "OFTEN IN", NULL, COLUMN_SHRINKS, STYLE_DIM } },
	[BY_PROCESS] = { { "PID", "pid", COLUMN_RIGHT },
			 { "PROCESS", "name", COLUMN_SHRINKS },
			 { NULL, "host" },
			 { "COMMAND", "command", COLUMN_SHRINKS | COLUMN_KEEPS_START, STYLE_DIM } },
	[BY_WAIT] = { { "WAIT", NULL, COLUMN_SHRINKS },
		      { NULL, "activity" },
		      { NULL, "wait" },
		      { "SYSCALL", "syscall" },
		      { "IN KERNEL", "wchan", COLUMN_SHRINKS },
		      { "OFTEN IN", NULL, EXTRA, STYLE_DIM } },
	[BY_PEER] = { { "PEER", NULL, COLUMN_SHRINKS },
		      { NULL, "peer" },
		      { NULL, "peer_name" },
		      { NULL, "activity" },
		      { "OFTEN IN", "site", EXTRA, STYLE_DIM } },
	[BY_SITE] = { { "SITE", "site", NAME },
		      { "PEER", "peer", EXTRA, STYLE_DIM },
		      { NULL, "peer_name" },
		      { NULL, "activity" } },
	[BY_STACK] = { { "STACK", NULL, COLUMN_SHRINKS | COLUMN_KEEPS_START },
		       { NULL, "truncated" },
		       { NULL, "stack" } },
};

static void add_label(struct table *table, const struct rank *row, enum grouping by)
{
	const struct sample *sample = row->sample;
	const struct thread *thread = sample->thread;
	const struct process *process = thread->process;
	const struct function *function = row->frame ? row->frame->function : NULL;
	struct cell often_in = TEXT_CELL(stack_user_frame(sample->stack)->function->name);
	AUTO(free) char *text = NULL;
	if (!function && by == BY_PLACE) {
		text = ranking_label(by, sample, NULL);
		TABLE_ADD(table, STYLED_CELL(text, style_of_activity(sample->wait.activity)),
			  TEXT_CELL(NULL), TEXT_CELL(NULL));
	} else if (function && (by == BY_FUNCTION || by == BY_PLACE)) {
		text = unnamed_label(function, sample->stack);
		TABLE_ADD(table, STYLED_CELL(text, function_style(function)),
			  TEXT_CELL(function->module), TEXT_CELL(function->short_file));
	} else if (function && by == BY_LINE) {
		AUTO(free) char *place = frame_place(row->frame);
		text = unnamed_label(function, sample->stack);
		TABLE_ADD(table, STYLED_CELL(text, function_style(function)),
			  TEXT_CELL(place ? place : "?"), TEXT_CELL(function->module));
	} else if (function) {
		TABLE_ADD(table, TEXT_CELL(function->module ? function->module : function->name));
	} else if (by == BY_THREAD) {
		TABLE_ADD(table, CELL(ID, process->pid), CELL(ID, thread->tid),
			  TEXT_CELL(thread->name), TEXT_CELL(process->host), often_in);
	} else if (by == BY_PROCESS) {
		TABLE_ADD(table, CELL(ID, process->pid), TEXT_CELL(process->name),
			  TEXT_CELL(process->host), TEXT_CELL(process->command));
	} else if (grouping_is_by_owner(by)) {
		TABLE_ADD(table, TEXT_CELL(process_owner(process, grouping_owner(by))), often_in);
	} else if (by == BY_HOST) {
		TABLE_ADD(table, TEXT_CELL(process->host), often_in);
	} else if (by == BY_PEER || by == BY_SITE) {
		struct site site = sample_site(sample);
		struct peer peer = site.peer ? *site.peer : (struct peer){ 0 };
		text = ranking_label(by, sample, NULL);
		TABLE_ADD(table, STYLED_CELL(text, style_of_activity(site.wait.activity)),
			  TEXT_CELL(peer.address), TEXT_CELL(peer.name),
			  TEXT_CELL(activity_names[site.wait.activity]));
		AUTO(free) char *place = site_label((struct site){ site.frame });
		if (by == BY_PEER)
			TABLE_ADD(table, TEXT_CELL(place));
	} else if (by == BY_WAIT) {
		struct wait wait = sample->wait;
		struct state state =
			wait.activity == ACTIVITY_RUNNING ? (struct state){ 0 } : *sample->state;
		text = wait_describe(wait);
		TABLE_ADD(table, STYLED_CELL(text, style_of_activity(wait.activity)),
			  TEXT_CELL(activity_names[wait.activity]), TEXT_CELL(wait.name),
			  TEXT_CELL(state.syscall), TEXT_CELL(state.wchan), often_in);
	} else {
		text = stack_summary(sample->stack, 0, FRAMES_IN_SUMMARY, false);
		TABLE_ADD(table, TEXT_CELL(text), CELL(FLAG, sample->stack->cut),
			  JSON_CELL(document_stack(sample->stack)));
	}
}

struct table *ranked_rows_table(const struct ranking *ranking, size_t limit)
{
	// Every row has the last keys, though they are null where it is not about a frame.
	bool by_frame = grouping_is_by_frame(ranking->by);
	const char *unit = ranking->profile->thread_us > 0 ? "THREADS" : "TIME";
	const unsigned margin = COLUMN_JOINED, time = COLUMN_RIGHT | COLUMN_JOINED;
	const struct column columns[] = {
		{ by_frame ? "SELF" : "SHARE", "self_percent", COLUMN_RIGHT, STYLE_BOLD },
		{ "", "self_margin", margin, STYLE_DIM },
		{ unit, "self_seconds", time },
		{ by_frame ? "TOTAL" : NULL, "total_percent", COLUMN_RIGHT, STYLE_BOLD },
		{ by_frame ? "" : NULL, "total_margin", margin | COLUMN_OPTIONAL, STYLE_DIM },
		{ by_frame ? unit : NULL, "total_seconds", time | COLUMN_OPTIONAL },
		{ NULL, "samples" },
		{ NULL, "function" },
		{ NULL, "raw_function" },
		{ NULL, "named_caller" },
		{ NULL, "module" },
		{ NULL, "file" },
		{ NULL, "line" },
		{ by_frame && ranking->profile->is_host ? "PROGRAM" : NULL, NULL, COLUMN_SHRINKS },
		{ "", NULL },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	for (const struct column *column = label_columns[ranking->by]; column->title || column->key;
	     column++)
		table_add_columns(table, column, 1);
	for (size_t i = 0; i < MIN(ranking->rows.count, limit); i++) {
		const struct rank *row = &ranking->rows.items[i];
		ranked_rows_add_share(table, ranking->profile, row->self_us);
		ranked_rows_add_share(table, ranking->profile, row->total_us);
		TABLE_ADD(table, CELL(COUNT, row->self_n));
		add_frame_keys(table, row, ranking->by);
		TABLE_ADD(table, TEXT_CELL(row->sample->thread->process->name),
			  TEXT_CELL(mark_of(row, ranking->by)));
		add_label(table, row, ranking->by);
	}
	return table;
}

static void draw_amount(const struct profile *profile, const struct rank *row, struct page *page)
{
	page_add(page, STYLE_DIM, " %s%.1f", terminal_glyph("±", "+-"),
		 profile_margin(profile, row->self_us));
	if (state_is_task(row->sample->state))
		page_add(page, STYLE_PLAIN, "  %.1f %s on average",
			 row->self_us / MAX(profile_sampled_us(profile), 1),
			 row->sample->thread->name ?: "tasks");
	else
		page_add(page, STYLE_PLAIN, "  %.0f sample%s", row->self_n,
			 lround(row->self_n) == 1 ? "" : "s");
	page_add(page, STYLE_PLAIN, ", %s  ", duration_format(llround(row->self_us)).text);
}

static void draw_stack(const struct profile *profile, const struct rank *row, struct page *page)
{
	AUTO(free) char *wait = wait_describe(row->sample->wait);
	page_skip_line(page);
	page_add(page, STYLE_BOLD, "%.1f%%", profile_percent(profile, row->self_us));
	if (profile->thread_us > 0)
		page_add(page, STYLE_PLAIN, "  %.0f thread%s  ", row->self_n,
			 lround(row->self_n) == 1 ? "" : "s");
	else
		draw_amount(profile, row, page);
	page_add(page, style_of_activity(row->sample->wait.activity), "%s", wait);
	page_end_line(page);
	stack_draw(row->sample->stack, page, 4, false);
}

void ranked_rows_draw(const struct ranking *ranking, size_t limit, struct page *page)
{
	if (ranking->by == BY_STACK) {
		for (size_t i = 0; i < MIN(ranking->rows.count, limit); i++)
			draw_stack(ranking->profile, &ranking->rows.items[i], page);
	} else if (ranking->rows.count) {
		AUTO(table_free) struct table *table = ranked_rows_table(ranking, limit);
		page_skip_line(page);
		table_draw(table, page);
	}
	bool has_marks = ranking->by == BY_STACK && ranking->rows.count;
	for (size_t i = 0; i < MIN(ranking->rows.count, limit); i++)
		has_marks |= *mark_of(&ranking->rows.items[i], ranking->by);
	ranked_rows_draw_foot(ranking->rows.count, limit, has_marks, page);
}

void ranked_rows_draw_foot(size_t count, size_t limit, bool has_marks, struct page *page)
{
	if (count > limit)
		page_add_wrapped(page, STYLE_DIM, "... and %zu more; -n 0 shows all.%s",
				 count - limit, has_marks ? " " MARK_LEGEND : "");
	else if (has_marks)
		page_add_wrapped(page, STYLE_DIM, MARK_LEGEND);
}
