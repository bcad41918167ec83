// Pushing samples, sleeps and watches.
#pragma once
#include "cli/fleet/origin.h"

// One step of a push, within one hour. Its rows are keyed by `from_us`, so that they replace those
// of an attempt that was cut short.
struct step {
	int64_t from_us, hour_us;
	struct window window; // Buckets that start in it go whole, and sleeps are clipped to it.
	struct window changed; // Of earlier ones, what the fleet lacks of their totals goes.
};

MUST_USE struct error *samples_push(struct push *push, const struct step *step);
