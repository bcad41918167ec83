// Rows that are built once and shown either as aligned text or as an array of JSON objects.
#pragma once
#include "cli/render/document.h"
#include "cli/render/page.h"

enum column_flags {
	COLUMN_RIGHT = 1, // Aligned to the right.
	COLUMN_SHRINKS = 2, // Its cells lose their middle when the table is too wide.
	COLUMN_OPTIONAL = 4, // Dropped before anything gets very narrow, the rightmost first.
	COLUMN_JOINED = 8, // One space from the column before, instead of two.
	COLUMN_KEEPS_START = 16, // When it shrinks, cells lose their end instead.
};

// In text, a column with nothing in any cell is left out.
struct column {
	const char *title; // NULL leaves it out of the text.
	const char *key; // NULL leaves it out of the JSON.
	unsigned flags;
	enum style style;
};

enum cell_type {
	CELL_NULL,
	CELL_TEXT, // NULL is null.
	CELL_ID, // 0 is null.
	CELL_COUNT,
	CELL_NUMBER, // One decimal in text.
	CELL_PERCENT,
	CELL_MARGIN, // In percentage points.
	CELL_CHANGE, // The same, with a sign.
	CELL_DURATION, // Given in microseconds, and seconds in JSON.
	CELL_TIME, // Microseconds; 0 is null.
	CELL_FLAG, // In text it is `text` if true.
	CELL_JSON, // The table takes it over.
};

struct cell {
	enum cell_type type;
	double number;
	const char *text; // The table copies it. In text, it is shown in place of a number.
	json_object *json;
	enum style style; // Overrides the column's.
};

#define CELL(type, value) ((struct cell){ CELL_##type, .number = (double)(value) })
#define TEXT_CELL(value) ((struct cell){ CELL_TEXT, .text = (value) })
#define STYLED_CELL(value, how) ((struct cell){ CELL_TEXT, .text = (value), .style = (how) })
#define JSON_CELL(value) ((struct cell){ CELL_JSON, .json = (value) })

struct table;

struct table *table_new(const struct column *columns, size_t count); // Copies them.
void table_free(struct table *table); // Accepts NULL.
DEFINE_AUTO(struct table *, table_free)

// All columns come before the first cell.
void table_add_columns(struct table *table, const struct column *columns, size_t count);
// Cells fill each row in turn.
void table_add_cells(struct table *table, const struct cell *cells, size_t count);
#define TABLE_ADD(table, ...)                                                                      \
	table_add_cells(table, (struct cell[]){ __VA_ARGS__ },                                     \
			ARRAY_SIZE(((struct cell[]){ __VA_ARGS__ })))

// A line of titles and a line for each row, fitted to the page's width. Nothing if it has no rows.
void table_draw(const struct table *table, struct page *page);
json_object *table_json(const struct table *table);
