// Follows one process through exec until it exits. It belongs to one thread at a time.
#pragma once
#include "daemon/capture/route.h"
#include "daemon/record/recorder.h"
#include "daemon/sampler/idlers.h"

struct process;

struct process_options {
	enum route route;
	bool titles;
};

// What the sampler offers to all its processes. Any thread may use these.
struct process_services {
	struct resolver *resolver;
	void (*foresee)(void *argument, const struct stack *stack); // See recorder_foresee().
	void *argument;
	struct describer describer;
};

struct tick_request {
	int64_t now_us;
	double rate_hz;
	struct process_options options;
	int64_t *counters; // To add to.
	bool counts_children; // Those that are not watched themselves count as part of it.
};

// These may block.

MUST_USE struct error *process_open(pid_t pid, const struct process_options *options,
				    const struct process_services *services, struct process **out);
void process_free(struct process *process); // Accepts NULL.
DEFINE_AUTO(struct process *, process_free)
// Reads what an earlier pmpd knew about it.
void process_recall(struct process *process, struct recorder *recorder);
void process_tick(struct process *process, const struct tick_request *request);
// Takes delivery of the captures that are on their way.
void process_settle(struct process *process, const struct tick_request *request);

// These never do.

// Moves everything up to its last tick to `batch`. After an `end`, a tick starts another watch.
void process_flush(struct process *process, bool end, struct batch *batch);
// Whether it can do without ticks after this one. It needs one more flush.
bool process_is_idle(const struct process *process, struct lull *out);
// Ends that lull, in which it was still until `still_us`.
void process_resume(struct process *process, int64_t still_us);
// Its watch was ended for it at the last flush, so the time since then is dropped.
void process_forget_watch(struct process *process);
// The present watch, up to the last tick. Its `start_us` is 0 if there is none.
struct watch_record process_watch(const struct process *process);
size_t process_thread_count(const struct process *process);
bool process_awaits_look_up(const struct process *process);
bool process_has_exited(const struct process *process);
