// Keeps the sampler supplied with the chosen processes, and tells the user of those it cannot have.
#pragma once
#include "common/map.h"
#include "daemon/commands/liveness.h"
#include "daemon/commands/options.h"
#include "daemon/sampler/sampler.h"
#include "daemon/select/finder.h"

struct targets {
	struct finder *finder; // NULL if the PIDs that were given are all there is to it.
	struct liveness liveness;
	bool open_ended; // More may turn up even when none is left.
	bool burst; // A process that another pmpd records is no cause for complaint.
	bool any_recorded;
	struct map added; // By pid. Some may have exited.
	size_t forget_at; // The count at which those are forgotten.
	struct map refused; // By pid: those of the host that cannot be recorded.
	int64_t recount_us;
	bool warned_following;
	int warnings;
	int64_t next_warning_us;
};

// Starts looking. It fails if there is nothing to record, and no reason to wait.
MUST_USE struct error *targets_find(struct targets *targets, const struct settings *settings);
// Hands over those that are running now, and takes back any that are no longer chosen. It fails if
// each of them was refused, except under a configuration, which must outlast such trouble.
MUST_USE struct error *targets_hand_over(struct targets *targets, const struct settings *settings,
					 struct sampler *sampler);
// Hands over those that have turned up since. `sampler` is NULL once recording has ended.
void targets_update(struct targets *targets, struct sampler *sampler);
// Adds the processes that the recorded ones have been found waiting for, within limits.
void targets_follow_waits(struct targets *targets, struct sampler *sampler);
// The same as targets_update(), after a fresh look at every process.
void targets_look_again(struct targets *targets, struct sampler *sampler);
// Adds one process; a refusal is a warning.
void targets_offer(struct targets *targets, struct sampler *sampler, const struct found *found);
// How many of the host's processes are passed over because they cannot be inspected.
size_t targets_count_refused(struct targets *targets);
void targets_clear(struct targets *targets);
