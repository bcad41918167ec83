// Perf events that some threads hand down to every thread and process that they start, as with
// `perf record`. They catch tasks that are gone before pmpd could set a timer on them.
#pragma once
#include "daemon/capture/task_events.h"

// The timers start paused. NULL where they are not allowed, or too many are open already. Threads
// beyond a limit are left out, so the likeliest should come first.
struct inherited *inherited_open(const pid_t *tids, size_t count);
void inherited_close(struct inherited *inherited); // Accepts NULL.

// A task is sampled each time it has run for its period, so never if it ends sooner. It keeps the
// period that was set when it started.
void inherited_resume(struct inherited *inherited, uint64_t period_ns);
void inherited_pause(struct inherited *inherited); // Only samples stop.

// The CPU time that the kernel takes to hand them down to each new task.
int64_t inherited_cost_us(void);

// What has happened since the last release, in order. Of each CPU's samples only the first few are
// kept. All is valid until inherited_release().
const struct task_events *inherited_read(struct inherited *inherited);
void inherited_release(struct inherited *inherited);
