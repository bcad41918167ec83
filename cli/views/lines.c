#include "cli/views/lines.h"
#include "cli/query/shared_listing.h"
#include "cli/views/ranked_rows.h"
#include <string.h>

enum {
	CONTEXT_LINES = 3,
	LONGEST_PLAIN_STRETCH = 12, // More lines than this without a sample are left out.
	LONGEST_PROLOGUE = 40,
	HOT_PERCENT = 10,
};

// Rows of one function in one file, by line.
struct section {
	const struct rank *rows;
	size_t count;
	struct listing *listing; // Or NULL.
};

struct rows {
	struct rank *items;
	size_t count, capacity;
};

static int by_place(const void *left, const void *right)
{
	const struct frame *a = ((const struct rank *)left)->frame;
	const struct frame *b = ((const struct rank *)right)->frame;
	if (a->function != b->function)
		return a->function->index < b->function->index ? -1 : 1;
	if (a->file != b->file)
		return strcmp(a->file, b->file);
	return (a->line > b->line) - (a->line < b->line);
}

static struct rows select_rows(const struct lines_request *request)
{
	struct rows rows = { 0 };
	FOR_EACH(row, &request->by_line->rows)
		if (request->chosen[row->frame->function->index] && row->frame->file &&
		    row->frame->line > 0 && row->frame->line < INT32_MAX / 2)
			PUSH(&rows, *row);
	SORT(&rows, by_place);
	return rows;
}

bool lines_are_known(const struct lines_request *request)
{
	struct rows rows = select_rows(request);
	free(rows.items);
	return rows.count;
}

static struct listing *find_listing(const struct lines_request *request, const char *path)
{
	if (request->omits_source)
		return NULL;
	if (request->is_shared)
		return listing_find_to_share(path, request->folders, request->folder_count,
					     request->by_line->profile);
	return listing_find(path, request->folders, request->folder_count);
}

// Moves on to the section after this one, or to the first if it is all zero. False at the end.
static bool next_section(const struct lines_request *request, const struct rows *rows,
			 struct section *section)
{
	size_t first = section->rows ? section->rows - rows->items + section->count : 0,
	       end = first;
	listing_free(section->listing);
	if (first == rows->count)
		return false;
	const struct frame *frame = rows->items[first].frame;
	while (end < rows->count && rows->items[end].frame->function == frame->function &&
	       rows->items[end].frame->file == frame->file)
		end++;
	*section = (struct section){ &rows->items[first], end - first,
				     find_listing(request, frame->file) };
	return true;
}

// The database does not say where a function begins, so this looks upward for its name.
static int find_start(const struct section *section)
{
	const struct frame *frame = section->rows->frame;
	const char *name = frame->function->short_name;
	for (const char *at = name; *at; at++)
		if (strchr(":.", *at) && at[1])
			name = at + 1;
	for (int line = frame->line; line > MAX(frame->line - LONGEST_PROLOGUE, 0); line--) {
		const char *text = listing_line(section->listing, line);
		const char *found = text ? strstr(text, name) : NULL;
		if (found && strchr("(<", found[strlen(name)]) && !strchr(found, ';'))
			return line;
	}
	return MAX(frame->line - CONTEXT_LINES, 1);
}

static void draw_plain(const struct section *section, int from, int to, struct page *page)
{
	for (int line = from; line <= to && listing_line(section->listing, line); line++) {
		if (line == from + CONTEXT_LINES && to - from >= LONGEST_PLAIN_STRETCH) {
			page_add(page, STYLE_DIM, "%21s", "...");
			line = to - CONTEXT_LINES;
		} else {
			page_add(page, STYLE_DIM, "%21d  %s", line,
				 listing_line(section->listing, line));
		}
		page_end_line(page);
	}
}

void lines_draw(const struct lines_request *request, struct page *page)
{
	const struct profile *profile = request->by_line->profile;
	struct rows rows = select_rows(request);
	for (struct section section = { 0 }; next_section(request, &rows, &section);) {
		int next = find_start(&section);

		const struct frame *last = section.rows[section.count - 1].frame;
		const struct listing *listing = section.listing;
		page_skip_line(page);
		page_add_wrapped(page, STYLE_CYAN, "%s in %s", last->function->name,
				 listing ? listing->path : last->file);
		if (!listing && !request->omits_source)
			page_add_wrapped(
				page, STYLE_YELLOW,
				request->is_shared
					? "The file is not here as it was; give a --source-dir."
					: "The file is not here; give `pmp source` a "
					  "--source-dir.");
		else if (listing && (!listing_line(listing, last->line) ||
				     listing->modified_us > profile->query.window.until_us))
			page_add_wrapped(
				page, STYLE_YELLOW,
				"The file may have changed since, so its lines may not match.");
		page_add(page, STYLE_BOLD, "%6s  %6s %6s", "SELF", "TOTAL", "LINE");
		page_end_line(page);

		for (const struct rank *row = section.rows; row < section.rows + section.count;
		     row++) {
			draw_plain(&section, next, row->frame->line - 1, page);
			const char *text = listing_line(listing, row->frame->line);
			double self = profile_percent(profile, row->self_us);
			double total = profile_percent(profile, row->total_us);
			if (row->self_us > 0)
				page_add(page, self >= HOT_PERCENT ? STYLE_RED : STYLE_PLAIN,
					 "%5.1f%%", self);
			else
				page_add(page, STYLE_PLAIN, "%6s", "");
			page_add(page, total >= HOT_PERCENT ? STYLE_RED : STYLE_PLAIN, "  %5.1f%%",
				 total);
			page_add(page, STYLE_BOLD, " %6d  %s", row->frame->line, text ? text : "");
			page_end_line(page);
			next = row->frame->line + 1;
		}
		draw_plain(&section, next, next + CONTEXT_LINES - 1, page);
	}
	free(rows.items);
}

json_object *lines_json(const struct lines_request *request)
{
	static const struct column columns[] = {
		{ .key = "function" },     { .key = "module" },        { .key = "file" },
		{ .key = "line" },         { .key = "text" },          { .key = "self_percent" },
		{ .key = "self_margin" },  { .key = "self_seconds" },  { .key = "total_percent" },
		{ .key = "total_margin" }, { .key = "total_seconds" },
	};
	AUTO(table_free) struct table *table = table_new(columns, ARRAY_SIZE(columns));
	struct rows rows = select_rows(request);
	for (struct section section = { 0 }; next_section(request, &rows, &section);)
		for (const struct rank *row = section.rows; row < section.rows + section.count;
		     row++) {
			const struct frame *frame = row->frame;
			TABLE_ADD(table, TEXT_CELL(frame->function->name),
				  TEXT_CELL(frame->function->module), TEXT_CELL(frame->file),
				  CELL(ID, frame->line),
				  TEXT_CELL(listing_line(section.listing, frame->line)));
			ranked_rows_add_share(table, request->by_line->profile, row->self_us);
			ranked_rows_add_share(table, request->by_line->profile, row->total_us);
		}
	free(rows.items);
	return table_json(table);
}
