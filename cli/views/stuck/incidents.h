// Incidents in a line each: the stalls of a window, what has recovered, and the targets.
#pragma once
#include "cli/render/document.h"
#include "cli/render/page.h"
#include "cli/verdict/stalls.h"

// "gunicorn 812, blocked in report shop.py:39, behind postgres 90 (8 threads)". The caller frees
// it.
char *incident_summary(const struct incident *incident);

// The targets that are down, and the incidents that are over.
void incidents_draw(const struct assessment *assessment, struct page *page);
// The longest of those that the assessment does not list.
void incidents_draw_stalls(const struct assessment *assessment, struct page *page);
// What the first line says of all these: clauses that each begin with "; ".
void incidents_tell(FILE *out, const struct assessment *assessment);
// Sets "targets", "recovered" and "stalls".
void incidents_set_json(json_object *document, const struct assessment *assessment);
