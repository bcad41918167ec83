// Batches that wait to be stored, within a bound on memory. Any thread may call.
//
// A batch builds on the earlier ones of its run. So once one is dropped, the rest of that run is
// dropped too, and the sampler is asked for a new run.
#pragma once
#include "daemon/record/batch.h"

struct backlog *backlog_new(void);
void backlog_free(struct backlog *backlog); // Accepts NULL.

// Takes `batch`.
void backlog_add(struct backlog *backlog, struct batch *batch);
// The oldest batch or NULL. It stays the oldest, and valid, until one of the next two calls.
const struct batch *backlog_peek(struct backlog *backlog);
void backlog_pop(struct backlog *backlog);
// Drops every batch, and whatever else comes of the current run.
void backlog_drop(struct backlog *backlog);

// True once after a drop.
bool backlog_needs_new_run(struct backlog *backlog);
// The samples in the batches that wait, and all those dropped so far.
int64_t backlog_waiting(struct backlog *backlog);
int64_t backlog_dropped(struct backlog *backlog);
