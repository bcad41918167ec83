// The loop that captures every thread of every target, tick after tick.
// The caller owns signals, deadlines and the choice of processes. One thread makes all calls.
#pragma once
#include "common/error.h"
#include "daemon/record/recorder.h"
#include "daemon/sampler/options.h"

struct sampler_status {
	size_t processes, threads;
	int64_t counters[COUNTER_COUNT]; // Since the sampler began.
};

// The caller keeps `recorder`, and closes it after sampler_free().
struct sampler *sampler_new(const struct sampler_options *options, struct recorder *recorder);
// Collects captures still under way, lets go of every target, and submits the last batch.
void sampler_free(struct sampler *sampler); // Accepts NULL.
DEFINE_AUTO(struct sampler *, sampler_free)

// Starts a new run with these options. Processes keep their rates until they are added again.
void sampler_configure(struct sampler *sampler, const struct sampler_options *options);

// Follows a process, through exec, until it exits. A `rate_hz` of 0 is the default; adding a
// process again only changes its rate. The error explains a refusal and has a remedy. Its code is
// ESRCH if the process is gone and EBUSY if another pmpd is recording it.
// With `counts_children`, the CPU time of descendants that are not added is recorded as its own.
MUST_USE struct error *sampler_add(struct sampler *sampler, pid_t pid, double rate_hz,
				   bool counts_children);
void sampler_remove(struct sampler *sampler, pid_t pid);
struct resolver *sampler_resolver(const struct sampler *sampler);
bool sampler_has(struct sampler *sampler, pid_t pid);
// Whether it is late in finding out who some thread waits for.
bool sampler_awaits_look_up(struct sampler *sampler);

// The first call starts the sampling thread, which makes at least one tick. Later calls replace
// that thread if a target has blocked it. Returns the CLOCK_MONOTONIC time at which to call it
// again.
int64_t sampler_step(struct sampler *sampler);
struct sampler_status sampler_status(struct sampler *sampler);
