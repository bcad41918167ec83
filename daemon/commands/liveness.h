// Whether each target that has a name is up: it is while a process that it selects is running,
// even one that cannot be recorded.
#pragma once
#include "common/map.h"
#include "daemon/sampler/sampler.h"
#include "daemon/select/finder.h"

// All zero is the start, and is needed again with each new finder.
struct liveness {
	struct map matches; // Of `struct match`, oldest first.
	bool has_begun;
};

// Tells the recorder of any change. `sampler` may be NULL.
void liveness_update(struct liveness *liveness, const struct choices *choices,
		     struct finder *finder, struct sampler *sampler, struct recorder *recorder);
void liveness_clear(struct liveness *liveness);
