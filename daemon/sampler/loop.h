// What the runner does: ticks the processes, and hands batches to the recorder.
// Private to this folder. Each call needs the runners' mutex.
#pragma once
#include "daemon/sampler/table.h"

// The `work` and `finish` of struct runners. Their argument is the sampler.
int64_t loop_tick(void *argument);
void loop_finish(void *argument);
// Hands over everything up to the last tick.
void loop_submit(struct sampler *sampler, bool ends_run);
