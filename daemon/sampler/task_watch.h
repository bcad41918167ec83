// Reads a process's tasks now and then, and hands them on.
#pragma once
#include "daemon/sampler/visits.h"
#include "daemon/waits/connections.h"

// All zero is a process whose tasks have not been read.
struct task_watch {
	int64_t read_us, cost_us; // Of the last reading.
	int64_t interval_us;
	int64_t ran_ns; // The process's CPU clock before the last reading.
	bool has_news, has_sent; // The second is whether the last batch had any.
	struct map sockets; // What is known of the sockets that groups read, by key.
	struct connections connections;
};

// Call it after the threads' visits. At the end of a recording, `is_last` has it read early.
void task_watch_tick(struct task_watch *watch, struct visits *visits, struct resolver *resolver,
		     bool is_last);
// When a process that does not run next needs a tick for this, or INT64_MAX.
int64_t task_watch_due_us(const struct task_watch *watch, const struct tick *tick);
// Puts the last reading in the batch, unless it has been. It never blocks.
void task_watch_flush(struct task_watch *watch, const struct tick *tick);
void task_watch_clear(struct task_watch *watch);
