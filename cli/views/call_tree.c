#include "cli/views/call_tree.h"
#include "cli/render/frames.h"
#include "cli/render/table.h"
#include "cli/render/terminal.h"
#include "common/times.h"
#include <math.h>

enum {
	WIDEST_CHAIN = 20, // Beyond this, a function's only callee is drawn right below it.
	WIDEST_PREFIX = 120,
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
	page_add_name(page, function_style(node->function), node->function->name, 0);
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

void call_tree_draw(const struct tree *tree, struct page *page)
{
	size_t shown = shown_children(tree, &tree->root);
	if (!tree->root.children.count)
		return;
	page_skip_line(page);
	page_add(page, STYLE_BOLD, "%6s %6s %6s  FUNCTION", "TOTAL", "TIME", "SELF");
	page_end_line(page);
	draw_children(tree, &tree->root, "", page);
	if (shown < tree->root.children.count)
		page_add_wrapped(page, STYLE_DIM, "... and %zu small branches; --min 0 shows all",
				 tree->root.children.count - shown);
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

json_object *call_tree_json(const struct tree *tree)
{
	static const struct column columns[] = {
		{ .key = "depth" },        { .key = "function" },      { .key = "module" },
		{ .key = "file" },         { .key = "recursive" },     { .key = "total_percent" },
		{ .key = "total_margin" }, { .key = "total_seconds" }, { .key = "self_percent" },
		{ .key = "self_seconds" },
	};
	AUTO(table_free) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	add_rows(table, tree, &tree->root, 0);
	return table_json(table);
}
