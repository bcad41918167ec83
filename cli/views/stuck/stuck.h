// The answer of `pmp stuck`, for people, monitoring systems and scripts.
#pragma once
#include "cli/render/document.h"
#include "cli/render/page.h"
#include "cli/views/stuck/explain.h"

// "WARNING: 2 threads blocked", on a line that is left open.
void stuck_add_answer(const struct assessment *assessment, struct page *page);
// A paragraph for each root cause with its victims, and then the past episodes.
void stuck_draw(const struct assessment *assessment, struct page *page);
// What each group of healthy threads is doing, and for how long it has been.
void stuck_draw_healthy(const struct assessment *assessment, struct page *page);
// In place of that, a line or two about them all.
void stuck_draw_calm(const struct assessment *assessment, struct page *page);
// An array of what is stuck, then the past episodes, then perhaps the healthy threads.
json_object *stuck_findings_json(const struct assessment *assessment, bool with_healthy);

// A monitoring plugin's output: its first line, and then the ended lines of `details`.
// On a terminal there is no performance data.
void stuck_print_plugin(const struct assessment *assessment, struct page *details);
void stuck_print_json(const struct assessment *assessment, struct window window, bool with_healthy);
void stuck_print_metrics(const struct assessment *assessment);
