// The live form of `pmp top`: a full screen that follows a recording as it grows.
//
// model.c holds what is being looked at and changes it by keys, content.c turns it into pages, and
// screen.c is the only part that knows the terminal.
#pragma once
#include "cli/query/ranking.h"

// Whether input and output are a terminal that has us in its foreground.
bool screen_is_possible(void);

// Runs until the user quits or a signal ends it, and always restores the terminal. The query's
// window gives the length to start with. The code is ENOTTY if the terminal is of an unusable kind.
// `threshold_us` is how long counts as stuck.
MUST_USE struct error *screen_run(struct source *source, const struct query *query,
				  enum grouping by, enum order order, int64_t threshold_us);
