// Perf events that some threads hand down to every thread and process that they start, as with
// `perf record`. They catch tasks that are gone before pmpd could set a timer on them.
#pragma once
#include "daemon/target/capture.h"

// Something that one of those tasks did.
struct task_event {
	enum {
		TASK_SAMPLED,
		TASK_STARTED,
		TASK_EXECUTED,
		TASK_MAPPED, // Only code is reported.
		TASK_EXITED,
	} kind;
	uint64_t time_ns;
	pid_t pid, tid;
	pid_t parent_pid; // If it started.
	char *text; // The name that it has after an exec, or the path that it mapped.
	struct map_line mapping;

	// Private.
	const struct event *ring;
	uint64_t position;
};

struct task_events {
	struct task_event *items;
	size_t count, capacity;
};

// The timers start paused. NULL where they are not allowed, or too many are open already. Threads
// beyond a limit are left out, so the likeliest should come first.
struct inherited *inherited_open(const pid_t *tids, size_t count);
void inherited_close(struct inherited *inherited); // Accepts NULL.

// A task is sampled each time it has run for its period, so never if it ends sooner. It keeps the
// period that was set when it started.
void inherited_resume(struct inherited *inherited, uint64_t period_ns);
void inherited_pause(struct inherited *inherited); // Only samples stop.

// What has happened since the last release, in order. Of each CPU's samples only the first few are
// kept. All is valid until inherited_release().
const struct task_events *inherited_read(struct inherited *inherited);
bool inherited_capture(const struct task_event *sample, struct capture *out);
void inherited_release(struct inherited *inherited);
