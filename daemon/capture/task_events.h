// What inherited perf events say of the tasks that have them, read from the kernel's records.
#pragma once
#include "daemon/target/capture.h"

struct event;

// Something that a task did.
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

// Appends the records that a ring has before the position `end`. It leaves them in the ring.
void task_events_read(struct task_events *events, const struct event *ring, uint64_t end);
// For as long as the sample is in its ring. False if it has no registers.
bool task_event_capture(const struct task_event *sample, struct capture *out);
void task_events_empty(struct task_events *events); // Keeps their room.
