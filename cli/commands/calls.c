#include "cli/commands/session.h"
#include "cli/query/search.h"
#include "cli/query/tree.h"
#include "cli/render/frames.h"
#include "cli/render/table.h"
#include "cli/render/terminal.h"
#include "cli/views/summary.h"
#include "common/times.h"
#include <math.h>

enum {
	MOST_LEVELS = 2000, // The views recurse.
	WIDEST_CHAIN = 20, // Beyond this, a function's only callee is drawn right below it.
	WIDEST_PREFIX = 120,
};

static struct settings {
	bool callers;
	double least_percent;
} settings = { .least_percent = 1 };

static const struct flag flags[] = {
	{ "callers", NULL, "Show who calls, instead of what is called", &flag_switch,
	  offsetof(struct settings, callers) },
	{ "min", "PERCENT", "Leave out branches below this share of the tree (default: 1)",
	  &flag_percent, offsetof(struct settings, least_percent) },
	{ 0 },
};

static size_t shown_children(const struct tree *tree, const struct node *node)
{
	size_t count = 0;
	while (count < node->children.count &&
	       node->children.items[count]->total_us >= tree->least_us)
		count++;
	return count;
}

static void draw_node(const struct tree *tree, const struct node *node, const char *prefix,
		      const char *branch, struct page *page)
{
	const struct profile *profile = tree->profile;
	page_add(page, STYLE_BOLD, "%5.1f%%", profile_percent(profile, node->total_us));
	page_add(page, STYLE_PLAIN, " %6s", duration_format(llround(node->total_us)).text);
	if (node->self_us > 0)
		page_add(page, STYLE_PLAIN, " %5.1f%%  ", profile_percent(profile, node->self_us));
	else
		page_add(page, STYLE_PLAIN, "%9s", "");
	page_add(page, STYLE_DIM, "%s%s", prefix, branch);
	page_add_name(page, function_style(node->function), node->function->label, 0);
	if (node->recursive)
		page_add(page, STYLE_CYAN, " (recursive)");
	size_t shown = shown_children(tree, node);
	double pruned_us = 0;
	for (size_t i = shown; i < node->children.count; i++)
		pruned_us += node->children.items[i]->total_us;
	if (pruned_us > 0 && pruned_us >= tree->least_us)
		page_add(page, STYLE_DIM, " (%.1f%% in %zu small branches)",
			 profile_percent(profile, pruned_us), node->children.count - shown);
	page_end_line(page);
}

static void draw_children(const struct tree *tree, const struct node *parent, const char *prefix,
			  struct page *page)
{
	size_t count = shown_children(tree, parent);
	size_t columns = terminal_columns(prefix);
	bool is_inner = parent != &tree->root;
	for (size_t i = 0; i < count; i++) {
		const struct node *node = parent->children.items[i];
		const char *branch = is_inner && columns < WIDEST_CHAIN ? " " : "", *below = branch;
		if (is_inner && count > 1) {
			bool last = i + 1 == count;
			branch = last ? terminal_glyph("└ ", "`-") : terminal_glyph("├ ", "|-");
			below = last ? "  " : terminal_glyph("│ ", "| ");
		}
		draw_node(tree, node, prefix, branch, page);
		AUTO(free) char *next = xasprintf("%s%s", prefix, below);
		draw_children(tree, node, columns < WIDEST_PREFIX ? next : prefix, page);
	}
}

static void add_rows(struct table *table, const struct tree *tree, const struct node *parent,
		     size_t depth)
{
	const struct profile *profile = tree->profile;
	size_t count = shown_children(tree, parent);
	for (size_t i = 0; i < count; i++) {
		const struct node *node = parent->children.items[i];
		TABLE_ADD(table, CELL(COUNT, depth), TEXT_CELL(node->function->name),
			  TEXT_CELL(node->function->module), TEXT_CELL(node->function->file),
			  CELL(FLAG, node->recursive),
			  CELL(PERCENT, profile_percent(profile, node->total_us)),
			  CELL(MARGIN, profile_margin(profile, node->total_us)),
			  CELL(DURATION, node->total_us),
			  CELL(PERCENT, profile_percent(profile, node->self_us)),
			  CELL(DURATION, node->self_us));
		add_rows(table, tree, node, depth + 1);
	}
}

static struct error *run(struct invocation *call)
{
	const char *function = NULL;
	AUTO(session_close) struct session *session = NULL;
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(free) bool *chosen = NULL;
	struct error *err = session_open_with_function(call, false, &function, &session);
	err = err ? err : profile_load(session->source, &session->query, &profile);
	if (!err && function)
		err = search_functions(profile, function, &chosen);
	if (err)
		return err;
	enum direction direction = settings.callers ? TOWARD_CALLERS : TOWARD_CALLEES;
	AUTO(tree_free)
	struct tree *tree =
		tree_new(profile, chosen, direction, settings.least_percent, MOST_LEVELS);
	AUTO(free)
	char *cut = xasprintf(
		"The tree is too large, so it ends at level %zu. Raise --min, or name a FUNCTION.",
		tree->cut_level);
	if (tree->cut_level)
		profile_add_notice(profile, cut);
	if (call->json) {
		AUTO(json_object_put) json_object *document = summary_document(profile);
		document_set(document, "direction",
			     document_text(settings.callers ? "callers" : "callees"));
		// In the order of the text.
		static const struct column columns[] = {
			{ .key = "depth" },        { .key = "function" },
			{ .key = "module" },       { .key = "file" },
			{ .key = "recursive" },    { .key = "total_percent" },
			{ .key = "total_margin" }, { .key = "total_seconds" },
			{ .key = "self_percent" }, { .key = "self_seconds" },
		};
		AUTO(table_free) struct table *table = table_new(columns, ARRAY_SIZE(columns));
		add_rows(table, tree, &tree->root, 0);
		document_set(document, "rows", table_json(table));
		document_print(document);
		return NULL;
	}
	AUTO(page_free) struct page *page = page_for_stdout();
	summary_draw(page, session->source->name, profile);
	size_t shown = shown_children(tree, &tree->root);
	if (tree->root.children.count) {
		page_skip_line(page);
		page_add(page, STYLE_BOLD, "%6s %6s %6s  FUNCTION", "TOTAL", "TIME", "SELF");
		page_end_line(page);
	}
	draw_children(tree, &tree->root, "", page);
	if (shown < tree->root.children.count)
		page_add_wrapped(page, STYLE_DIM, "... and %zu small branches; --min 0 shows all",
				 tree->root.children.count - shown);
	summary_draw_notes(page, profile);
	page_print(page);
	return NULL;
}

const struct command command_calls = {
	.name = "calls",
	.operands = "[FUNCTION] [TARGET...]",
	.summary = "Show the call tree, or a function's callers",
	.examples = {
		{ "pmp calls", "The whole tree, from main down" },
		{ "pmp calls handle_request", "Where one function's time goes" },
		{ "pmp calls memcpy --callers", "Who calls it" },
	},
	.takes = TAKES_REPORT,
	.keeps_words = true,
	.flags = flags,
	.settings = &settings,
	.run = run,
};
