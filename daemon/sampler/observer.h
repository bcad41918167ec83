// Runs the loop between a thread's probes and its progress step, and hands on the facts.
#pragma once
#include "daemon/progress/progress.h"
#include "daemon/record/batch.h"

// One thread's. All zero is a thread that has not been looked at.
struct observer {
	struct progress *progress; // Valid after a look, until it rests.
	uint8_t *packed; // The same, meanwhile.
	struct probes probes;
	int64_t io_bytes; // As of the last look.
	bool may_be_looping; // Inside one call, though it sleeps. As of the last flush.
	uint64_t sent_hash; // Of the facts that were last put in a batch.
};

// Fills in the rest of `seen`, which has its time, counts, state, call, stack and earlier facts,
// from what that stack was made of. False if a breakpoint was refused. Afterwards the caller asks
// probes_want_stop().
bool observer_look(struct observer *observer, struct observation *seen, struct task *task,
		   const struct space *space, const struct capture *capture,
		   const struct trace *trace, const struct view *view);
// A new run begins, after a time in which nothing was observed.
void observer_note_gap(struct observer *observer, int64_t now_us);
// Sends the facts that began by `latest_us`, if they have changed.
void observer_flush(struct observer *observer, struct batch *batch, struct thread_key thread,
		    int64_t latest_us);
void observer_count_exit(struct observer *observer, int64_t now_us, struct durations *out);
// Takes less memory until it is next used.
void observer_rest(struct observer *observer);
void observer_clear(struct observer *observer);
