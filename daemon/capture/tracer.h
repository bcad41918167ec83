// Captures a running thread by stopping it with ptrace for a few tens of microseconds.
#pragma once
#include "daemon/target/capture.h"
#include "daemon/target/task.h"

struct stop {
	struct task *task;
	struct target *target;
	struct capture_plan plan;
	uint64_t likely_sp; // Or 0.
	bool wants_hidden; // Set the capture's hidden_hash.
	bool had_breakpoint; // So it may be in the middle of stepping over one.
	// The reading that justified the stop, which is called off if the thread has slept or moved
	// data since, or if pmpd is short of CPU. NULL if the user asked for stops.
	const struct task_usage *usage;

	bool seized; // The thread may have stopped, whatever came of it.
	int64_t waited_us; // For it to stop, which it cannot without a CPU.
	int64_t pause_us;
};

// Returns 0 or an errno. Fails with EAGAIN if the thread has moved on, with EBUSY if pmpd could not
// count on a CPU, with ETIMEDOUT if the thread did not stop in time, and otherwise as ptrace does.
// The thread is never left stopped or traced. SIGCONT must be blocked in all of pmpd's threads.
int tracer_capture(struct stop *stop, struct capture *out);
// Ends the helper thread that the calling thread's captures have used, if any.
void tracer_finish(void);
