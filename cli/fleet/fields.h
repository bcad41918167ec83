// Text for ClickHouse: its TabSeparated format, and string literals. Both use the same escapes, and
// one field may hold the escaped fields of something smaller.
#pragma once
#include "cli/render/buffer.h"

void buffer_add_number(struct buffer *buffer, int64_t number);

// Adds a field and a tab for each letter of `types`: i is int64_t, d is int, and s is a string or
// NULL. A newline in `types` ends the row.
void fields_add(struct buffer *buffer, const char *types, ...);
// Adds `text` in quotes, so that it is data in a query or an array.
void fields_add_literal(struct buffer *buffer, const char *text);

// These consume the text at *cursor, changing it. A missing field is "" or 0.
char *fields_next_row(char **cursor); // NULL at the end.
char *fields_next_text(char **cursor);
int64_t fields_next_number(char **cursor);
int64_t fields_next_time(char **cursor); // Within the range in which times cannot overflow.
