// What every report says around its rows: where they are from, and how far to trust them.
#pragma once
#include "cli/query/profile.h"
#include "cli/render/document.h"
#include "cli/render/page.h"

// "/var/lib/pmp/pmp.db, 14:00:00 to 14:05:00 (5m)", narrowed to what was recorded.
void summary_draw_window(struct page *page, const char *source_name, struct window window,
			 const struct coverage *coverage);
// That, with the number of samples or dumps.
void summary_draw_source(struct page *page, const char *source_name, const struct profile *profile);
// That, and then "redis-server 812: 4.2s of active time, 0.80 active threads on average".
void summary_draw(struct page *page, const char *source_name, const struct profile *profile);
// Warnings such as too few samples, lost stacks or missing symbols, after an empty line.
void summary_draw_notes(struct page *page, const struct profile *profile);
// The same, less what an overview has said.
void summary_draw_warnings(struct page *page, const struct profile *profile);
// What pmpd wants the reader to know about `processes`, a set of ids, such as a runtime's switch
// that is off. It is only advice, so a source that cannot give it is no error.
void summary_draw_notices(struct page *page, struct source *source, const struct map *processes);
// Says on standard error why a profile has no samples, for a result that is not looked at yet.
void summary_warn_if_empty(const struct profile *profile);

// The parts of that line, for a profile that has samples. The caller frees the first two.
// "redis-server 812", "7 postgres processes". `is_one` may be NULL.
char *summary_subject(const struct profile *profile, bool *is_one);
char *summary_load(const struct profile *profile); // "0.80 active threads on average"
const char *summary_unit(const struct profile *profile); // "threads", "CPUs"
bool summary_is_nearly_idle(const struct profile *profile);

// document_new, with "mode", "samples", "seconds" and the warnings as "notes".
json_object *summary_document(const struct profile *profile);
