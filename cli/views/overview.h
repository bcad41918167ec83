// The two or three sentences with which a report opens.
#pragma once
#include "cli/query/profile.h"
#include "cli/render/page.h"

// What the processes mostly do, where, and how that differs from `past`, which may be NULL.
// Nothing if the profile has no samples.
void overview_draw(struct page *page, const struct profile *profile, const struct profile *past);
// How the load has changed, and where.
void overview_draw_change(struct page *page, const struct profile *before,
			  const struct profile *after);
