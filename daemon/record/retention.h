// Keeps the database within its age and size.
#pragma once
#include "common/clock.h"
#include "common/sizes.h"
#include "daemon/record/upkeep.h"

#define DEFAULT_KEEP_US (14 * DAY_US)
#define DEFAULT_MAX_BYTES GIB
#define SMALLEST_MAX_BYTES (64 * KIB)

// 0 is the default, or what the database was last recorded with if that is more. So a pmpd that
// was told nothing never deletes history that another was told to keep.
struct retention {
	int64_t keep_us, max_bytes;
};

// Fills in what `asked` leaves at 0. A recorder has the rest remembered. False on failure.
bool retention_settle(struct upkeep *upkeep, const struct retention *asked, bool remember,
		      struct retention *out);
// The most that a batch, and a bucket, may add. The newest bucket cannot be deleted, and space is
// made only between batches.
int64_t retention_step_bytes(int64_t max_bytes);
// Whether the database has grown too close to its cap to wait for the next round.
bool retention_is_urgent(const struct writer *writer, const struct retention *limits);
// Merges and deletes. Unless it is to be `exact`, it leaves room for the log, and lets a little
// old history gather before it deletes any, since that takes a pass over the whole database.
void retention_apply(struct upkeep *upkeep, const struct retention *limits, bool exact);
