// A ranking as rows. `limit` is the most to show.
#pragma once
#include "cli/query/ranking.h"
#include "cli/render/table.h"

// A row each, so that a stack is summarised on one line.
struct table *ranked_rows_table(const struct ranking *ranking, size_t limit);
// The table, or for stacks each in full, and then how many rows were left out.
void ranked_rows_draw(const struct ranking *ranking, size_t limit, struct page *page);
// That last line, which also explains frame_mark().
void ranked_rows_draw_foot(size_t count, size_t limit, bool has_marks, struct page *page);
// Three cells: a weight as a percentage, its margin, and as a time.
void ranked_rows_add_share(struct table *table, const struct profile *profile, double weight_us);
