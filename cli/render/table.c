#include "cli/render/table.h"
#include "cli/render/terminal.h"
#include "common/text.h"
#include "common/times.h"
#include <math.h>

enum {
	COMFORTABLE_WIDTH = 50, // Optional columns go before a name gets narrower.
	DETAIL_WIDTH = 20, // The same for the other columns that shrink.
	LEAST_WIDTH = 6,
};

struct table {
	VEC(struct column) columns;
	VEC(struct cell) cells;
};

struct table *table_new(const struct column *columns, size_t count)
{
	struct table *table = NEW(struct table);
	table_add_columns(table, columns, count);
	return table;
}

void table_free(struct table *table)
{
	if (!table)
		return;
	FOR_EACH(cell, &table->cells) {
		free((char *)cell->text);
		json_object_put(cell->json);
	}
	free(table->cells.items);
	free(table->columns.items);
	free(table);
}

void table_add_columns(struct table *table, const struct column *columns, size_t count)
{
	for (size_t i = 0; i < count; i++)
		PUSH(&table->columns, columns[i]);
}

void table_add_cells(struct table *table, const struct cell *cells, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct cell cell = cells[i];
		cell.text = xstrdup(cell.text);
		PUSH(&table->cells, cell);
	}
}

static char *cell_format(const struct cell *cell)
{
	int64_t whole = llround(cell->number);
	if (cell->text && cell->type != CELL_FLAG)
		return text_printable(cell->text);
	switch (cell->type) {
	case CELL_ID:
		return whole ? xasprintf("%.0f", cell->number) : xstrdup("");
	case CELL_COUNT:
		return xasprintf("%.0f", cell->number);
	case CELL_NUMBER:
		return xasprintf("%.1f", cell->number);
	case CELL_PERCENT:
		return xasprintf("%.1f%%", cell->number);
	case CELL_MARGIN:
		return xasprintf("%s%.*f", terminal_glyph("±", "+-"), cell->number < 9.95,
				 cell->number);
	case CELL_CHANGE:
		return xasprintf("%+.1f", cell->number);
	case CELL_DURATION:
		return xstrdup(duration_format(whole).text);
	case CELL_TIME:
		return xstrdup(whole ? time_format_local(whole).text : "");
	case CELL_FLAG:
		return text_printable(whole && cell->text ? cell->text : "");
	default:
		return xstrdup("");
	}
}

static json_object *cell_json(const struct cell *cell)
{
	switch (cell->type) {
	case CELL_NULL:
		return NULL;
	case CELL_TEXT:
		return document_text(cell->text);
	case CELL_ID:
		return document_id(llround(cell->number));
	case CELL_COUNT:
		return json_object_new_int64(llround(cell->number));
	case CELL_DURATION:
		return document_seconds(cell->number);
	case CELL_TIME:
		return document_time(llround(cell->number));
	case CELL_FLAG:
		return json_object_new_boolean(cell->number != 0);
	case CELL_JSON:
		return json_object_get(cell->json);
	default:
		return document_number(cell->number);
	}
}

json_object *table_json(const struct table *table)
{
	json_object *rows = json_object_new_array(), *row = NULL;
	for (size_t i = 0; i < table->cells.count; i++) {
		const struct column *column = &table->columns.items[i % table->columns.count];
		if (column == table->columns.items) {
			row = json_object_new_object();
			document_append(rows, row);
		}
		if (column->key)
			document_set(row, column->key, cell_json(&table->cells.items[i]));
	}
	return rows;
}

// In the functions below, `widths` has an entry for each column, and 0 hides it.

// A column that is joined to a hidden one takes its place.
static size_t gap_before(const struct table *table, const size_t *widths, size_t i)
{
	if (i && !widths[i - 1] && table->columns.items[i].flags & COLUMN_JOINED)
		i--;
	return table->columns.items[i].flags & COLUMN_JOINED ? 1 : 2;
}

// The most that each kind of shrinking column may take.
struct caps {
	size_t name, detail;
};

static size_t capped(const struct column *column, size_t width, struct caps caps)
{
	if (!(column->flags & COLUMN_SHRINKS))
		return width;
	return MIN(width, column->flags & (COLUMN_OPTIONAL | COLUMN_KEEPS_START) ? caps.detail
										 : caps.name);
}

static size_t width_with(const struct table *table, const size_t *widths, struct caps caps)
{
	size_t total = 0;
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct column *column = &table->columns.items[i];
		if (widths[i])
			total += (total ? gap_before(table, widths, i) : 0) +
				 capped(column, widths[i], caps);
	}
	return total;
}

// Columns that are alike, as a time before and a time after, go together.
static void drop(const struct table *table, size_t *widths, const struct column *dropped)
{
	FOR_EACH(column, &table->columns)
		if (column->flags == dropped->flags && text_equal(column->title, dropped->title))
			widths[column - table->columns.items] = 0;
}

// What reads a pipe may search for a name or, as with ps, for a command line.
static bool is_kept_whole(const struct column *column, const struct page *page)
{
	return !page->width &&
	       (column->flags & COLUMN_KEEPS_START || !(column->flags & COLUMN_OPTIONAL));
}

static void fit(const struct table *table, size_t *widths, const struct page *page)
{
	size_t room = page_room(page);
	struct caps caps = { COMFORTABLE_WIDTH, DETAIL_WIDTH };
	for (size_t i = table->columns.count; i-- && width_with(table, widths, caps) > room;)
		if (table->columns.items[i].flags & COLUMN_OPTIONAL &&
		    !is_kept_whole(&table->columns.items[i], page))
			drop(table, widths, &table->columns.items[i]);
	caps = (struct caps){ room, room };
	while (caps.detail > DETAIL_WIDTH && width_with(table, widths, caps) > room)
		caps.detail--;
	while (caps.name > LEAST_WIDTH && width_with(table, widths, caps) > room) {
		caps.name--;
		caps.detail = MIN(caps.detail, caps.name);
	}
	for (size_t i = 0; i < table->columns.count; i++)
		if (!is_kept_whole(&table->columns.items[i], page))
			widths[i] = capped(&table->columns.items[i], widths[i], caps);
}

// Draws the titles if `cells` is NULL.
static void draw_row(const struct table *table, const size_t *widths, const struct cell *cells,
		     struct page *page)
{
	for (size_t i = 0; i < table->columns.count; i++) {
		const struct column *column = &table->columns.items[i];
		if (!widths[i])
			continue;
		struct cell cell = cells ? cells[i] : STYLED_CELL(column->title, STYLE_BOLD);
		AUTO(free) char *whole = cell_format(&cell);
		AUTO(free)
		char *text = column->flags & COLUMN_KEEPS_START
				     ? terminal_clip(whole, widths[i])
				     : terminal_clip_middle(whole, widths[i]);
		int padding = (int)(widths[i] - terminal_columns(text));
		int before = column->flags & COLUMN_RIGHT ? padding : 0;
		int gap = page->open.columns ? (int)gap_before(table, widths, i) : 0;
		page_add(page, cell.style ? cell.style : column->style, "%*s%s%*s", gap + before,
			 "", text, padding - before, "");
	}
	page_end_line(page);
}

void table_draw(const struct table *table, struct page *page)
{
	size_t count = table->columns.count;
	if (!table->cells.count)
		return;
	AUTO(free) size_t *widths = xcalloc(count, sizeof *widths);
	for (size_t i = 0; i < table->cells.count; i++) {
		const char *title = table->columns.items[i % count].title;
		AUTO(free) char *text = title ? cell_format(&table->cells.items[i]) : NULL;
		if (text && *text)
			widths[i % count] = MAX(MAX(widths[i % count], terminal_columns(text)),
						terminal_columns(title));
	}
	fit(table, widths, page);
	draw_row(table, widths, NULL, page);
	for (size_t i = 0; i + count <= table->cells.count; i += count)
		draw_row(table, widths, &table->cells.items[i], page);
}
