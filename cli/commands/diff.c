#include "cli/commands/baseline.h"
#include "cli/query/comparison.h"
#include "cli/query/local.h"
#include "cli/render/frames.h"
#include "cli/render/table.h"
#include "cli/views/overview.h"
#include "cli/views/ranked_rows.h"
#include "cli/views/sites.h"
#include "cli/views/summary.h"
#include <fnmatch.h>

enum {
	DEFAULT_ROWS = 20
};

static struct settings {
	struct baseline baseline;
	enum grouping by; // GROUPING_COUNT if not given.
	enum order order;
	int rows; // -1 if not given.
} settings = { .by = GROUPING_COUNT, .rows = -1 };

static const struct flag flags[] = {
	BASELINE_FLAG(offsetof(struct settings, baseline)),
	{ "by", GROUPING_CHOICES, "What a row is (default: place, in JSON function)", &flag_choice,
	  offsetof(struct settings, by) },
	{ "sort", "self|total", "Compare time in a function itself (default), or with its callees",
	  &flag_choice, offsetof(struct settings, order) },
	{ "rows", "ROWS", "How many to show; 0 is all (default: 20, in JSON all)", &flag_count,
	  offsetof(struct settings, rows), 'n' },
	{ 0 },
};

static const char *mark_of(const struct change *row, enum grouping by)
{
	if (by == BY_SITE || (by == BY_PLACE && !row->frame))
		return frame_mark(sample_site(row->sample).frame);
	return by == BY_MODULE ? "" : frame_mark(row->frame);
}

static struct table *build_table(const struct comparison *comparison, enum grouping by,
				 size_t limit)
{
	const unsigned time = COLUMN_RIGHT | COLUMN_JOINED | COLUMN_OPTIONAL;
	const struct column columns[] = {
		{ "CHANGE", "change_percent", COLUMN_RIGHT },
		{ "", "margin", COLUMN_JOINED, STYLE_DIM },
		{ "", "noise", COLUMN_JOINED, STYLE_DIM },
		{ "BEFORE", "before_percent", COLUMN_RIGHT },
		{ "", "before_seconds", time, STYLE_DIM },
		{ "AFTER", "after_percent", COLUMN_RIGHT },
		{ "", "after_seconds", time, STYLE_DIM },
		{ "", NULL },
		{ "NAME", "name", COLUMN_SHRINKS | COLUMN_JOINED },
		{ NULL, "function" },
		{ NULL, "file" },
		{ by == BY_MODULE ? NULL : "MODULE", "module", COLUMN_SHRINKS | COLUMN_OPTIONAL,
		  STYLE_DIM },
	};
	struct table *table = table_new(columns, ARRAY_SIZE(columns));
	for (size_t i = 0; i < MIN(comparison->rows.count, limit); i++) {
		const struct change *row = &comparison->rows.items[i];
		enum style style = row->is_noise     ? STYLE_DIM
				   : row->points > 0 ? STYLE_RED
						     : STYLE_GREEN;
		TABLE_ADD(table, { CELL_CHANGE, row->points, .style = style },
			  CELL(MARGIN, row->margin), { CELL_FLAG, row->is_noise, .text = "noise" });
		for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
			double percent =
				profile_percent(comparison->profiles[side], row->weight_us[side]);
			TABLE_ADD(table, CELL(PERCENT, percent),
				  CELL(DURATION, row->weight_us[side]));
		}
		TABLE_ADD(table, TEXT_CELL(mark_of(row, by)),
			  STYLED_CELL(row->name, row->is_noise ? STYLE_DIM : STYLE_PLAIN),
			  TEXT_CELL(by != BY_FUNCTION ? NULL
				    : row->function   ? row->function->name
						      : row->name),
			  TEXT_CELL(row->function && by != BY_MODULE ? row->function->file : NULL),
			  TEXT_CELL(row->module));
	}
	return table;
}

static void draw_side(struct page *page, const char *title, const char *source_name,
		      const struct profile *profile)
{
	page_add(page, STYLE_DIM, "%-8s", title);
	summary_draw_source(page, source_name, profile);
}

static bool is_database(const char *word)
{
	AUTO(source_close) struct source *source = NULL;
	AUTO(error_free) struct error *err = local_open(word, &source);
	return !err || fnmatch("*.db", word, 0) == 0;
}

static struct error *run(struct invocation *call)
{
	AUTO(session_close) struct session *session = NULL;
	AUTO(profile_free) struct profile *before = NULL;
	AUTO(profile_free) struct profile *after = NULL;

	// `pmp diff OLD NEW` is short for --baseline OLD --db NEW.
	struct baseline *baseline = &settings.baseline;
	struct error *err = NULL;
	if (!baseline->db && call->dumps.count > 1) {
		baseline->db = call->dumps.items[0];
		memmove(call->dumps.items, call->dumps.items + 1,
			--call->dumps.count * sizeof(char *));
	}
	FOR_EACH(word, &call->words) {
		const char **path = !baseline->db ? &baseline->db : !call->db ? &call->db : NULL;
		if (path && is_database(*word))
			*path = *word;
		else if (!err)
			err = selectors_add_word(&call->query.targets, *word);
	}
	if (!err && !baseline_is_given(baseline))
		return error_remedy(
			error_usage("compare with what?"),
			"Give --baseline 1d for the same window a day earlier, or two databases.");

	if (settings.by == GROUPING_COUNT)
		settings.by = call->json ? BY_FUNCTION : BY_PLACE;
	call->query.keeps_threads = grouping_needs_threads(settings.by);
	err = err ? err : session_open(call, NULL, &session);
	err = err ? err : baseline_load(baseline, call, session, &before, &after);
	if (err)
		return err;
	AUTO(comparison_free)
	struct comparison *comparison = comparison_new(before, after, settings.by, settings.order);
	if (call->json) {
		size_t limit = settings.rows > 0 ? (size_t)settings.rows : SIZE_MAX;
		AUTO(table_free) struct table *table = build_table(comparison, settings.by, limit);
		AUTO(json_object_put) json_object *document = summary_document(after);
		document_set(document, "by", document_text(grouping_names[settings.by]));
		document_set(document, "sort", document_text(order_names[settings.order]));
		document_set(document, "baseline", summary_document(before));
		document_set(document, "changed_waits", sites_changes_json(before, after));
		document_set(document, "rows", table_json(table));
		document_print(document);
		return NULL;
	}

	const char *source_name = session->source->name;
	size_t count = comparison->rows.count;
	size_t limit = settings.rows < 0 ? DEFAULT_ROWS : (size_t)settings.rows;
	limit = limit ? limit : count;
	AUTO(table_free) struct table *table = build_table(comparison, settings.by, limit);
	AUTO(page_free) struct page *page = page_for_stdout();
	overview_draw_change(page, before, after);
	draw_side(page, "Before:", settings.baseline.db ?: source_name, before);
	draw_side(page, "After:", source_name, after);
	page_skip_line(page);
	table_draw(table, page);
	bool has_marks = false;
	for (size_t i = 0; i < MIN(count, limit); i++)
		has_marks |= *mark_of(&comparison->rows.items[i], settings.by);
	ranked_rows_draw_foot(count, limit, has_marks, page);
	summary_draw_notes(page, after);
	page_print(page);
	return NULL;
}

const struct command command_diff = {
	.name = "diff",
	.operands = "[OLD.db [NEW.db]] [TARGET...]",
	.summary = "Compare two windows, or two databases",
	.examples = {
		{ "pmp diff --baseline 1d", "Now against this time yesterday" },
		{ "pmp diff --since 10m --baseline 14:00", "Against the ten minutes from 14:00" },
		{ "pmp diff old.db new.db", "One recording against another" },
	},
	.takes = TAKES_REPORT,
	.keeps_words = true,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
