// `pmp stuck --locals`. No recording has values, so the threads are looked at once more.
#pragma once
#include "cli/commands/session.h"
#include "cli/query/snapshot.h"
#include "cli/render/page.h"
#include "cli/verdict/assessment.h"

// The threads at the root of the findings as they are now, with their variables; or `with_healthy`
// all that were judged. NULL if there are none. The verdict stands without it, so a failure is only
// logged. The snapshot borrows the session's rules.
struct snapshot *stuck_locals_take(struct session *session, const struct assessment *assessment,
				   bool with_healthy);
void stuck_locals_draw(const struct snapshot *snapshot, struct page *page);
