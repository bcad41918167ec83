// The answer of `pmp stuck`, for another command to show.
#pragma once
#include "cli/commands/session.h"
#include "cli/verdict/stalls.h"

// Opens the session as `pmp stuck` does, recording if need be, and judges its whole window, however
// old. `threshold_us` is -1 for the default. The caller frees what is set, also after a failure.
MUST_USE struct error *stuck_assess_window(struct invocation *call, int64_t threshold_us,
					   struct session **session, struct assessment **assessment,
					   struct stalls **stalls);
