// Perf events on a thread, most of them one-shot. None stops it, and all go when pmpd does.
// The constructors return NULL and set errno on failure: to EFAULT if a breakpoint at that address
// would not be safe.
#pragma once
#include "daemon/target/capture.h"

enum {
	EVENT_MOST_BYTES = (64 << 10) - 512
}; // Of stack, in one sample.

// Captures the thread once it has run for `delay_ns` more. Fails where timers are not allowed.
struct event *event_timer(pid_t tid, uint64_t delay_ns, size_t stack_bytes);
// Sets a timer going again after it has fired. With the same delay, it goes on with what was left
// of its period. False if it has no room for that much stack.
bool event_rearm(struct event *timer, uint64_t delay_ns, size_t stack_bytes);
// Captures the thread when it next executes `address`. A breakpoint cannot be rearmed.
struct event *event_breakpoint(pid_t tid, uint64_t address, size_t stack_bytes);
// The same for each of the next `count` times.
struct event *event_passes(pid_t tid, uint64_t address, size_t stack_bytes, size_t count);
// The same for the system call that ends at `address`. If `entry` is not 0, a capture from there
// comes ahead of each, unless that call was already under way.
struct event *event_syscalls(pid_t tid, uint64_t entry, uint64_t address, size_t stack_bytes,
			     size_t count);
// Moves one of those, which is far cheaper than another. False if it has ever fired, or the kernel
// refuses; it is then of no more use. It must have had an `entry` if it is given one.
bool event_move(struct event *syscalls, pid_t tid, uint64_t entry, uint64_t address);
// Captures its registers so often, for its next few milliseconds on a CPU, that few system calls
// fit in between. Fails unless timers see the kernel.
struct event *event_close_look(pid_t tid);
// Takes the event's next capture of the thread, if it has one.
bool event_collect(struct event *event, struct capture *out);
void event_wait(const struct event *event, int64_t timeout_us); // Until there is such a capture.

enum event_result {
	EVENT_PENDING,
	EVENT_ON_TIME,
	EVENT_LATE, // The thread was in the kernel, and was captured only after it came out.
};

// event_collect() for a timer. Unless timers see the kernel, it must not have been rearmed.
enum event_result event_collect_timer(struct event *timer, struct capture *out);

// A breakpoint that only notes whether `address` is executed.
struct event *event_tripwire(pid_t tid, uint64_t address);
bool event_tripped(const struct event *tripwire);

// A breakpoint on a return address that many calls share.
struct event *event_return_watch(pid_t tid, uint64_t address);

enum event_return {
	EVENT_NOT_RETURNED, // After either of the others, the watch is of no more use.
	EVENT_RETURNED,
	EVENT_SWAMPED, // Calls further in returned there so often that it gave up.
};

// Whether a call has returned there to the frame at `fp`, or to one further out.
enum event_return event_returned(struct event *watch, uint64_t fp);

void event_close(struct event *event); // Accepts NULL.

// Whether this user may use perf at all. The first call may take some milliseconds.
bool events_allowed(void);
// Whether timers are also safe on this kernel.
bool event_timers_allowed(void);
// Whether they may also fire while the thread is in the kernel.
bool event_timers_see_kernel(void);
// Why breakpoints cannot be relied on here, or NULL.
const char *event_breakpoints_problem(void);
// Of the memory that their rings may lock. That depends on the size of a page.
bool event_breakpoints_are_half_used(void);
// Spends the first call's milliseconds on another thread.
void events_prepare(void);
// Call it now and then, so that the host pays nothing for perf while no thread needs an event.
void events_tidy(void);
