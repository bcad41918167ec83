// Adds up each hour's samples into a digest, which reports on a long window read in their place.
#pragma once
#include "daemon/record/upkeep.h"

// Does so for every hour that is over and has not been done.
void digest_due(struct upkeep *upkeep);
// Does it again, within a transaction, for an hour whose buckets have been merged.
void digest_hour(struct upkeep *upkeep, int64_t start_us);
