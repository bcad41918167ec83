// The processes in which nothing is going on. A tick would cost each some microseconds, mostly in
// cache misses, so only their CPU clocks are read, from one array. It never blocks.
#pragma once
#include "common/alloc.h"
#include <time.h>

// A process needs no tick while its clock stays at `cpu_ns`, and until `until_us`.
struct lull {
	clockid_t clock;
	int64_t cpu_ns;
	int64_t since_us, until_us;
	size_t threads;
	pid_t parent_pid;
};

// All zero is empty. Release it with free(all.items).
struct idlers {
	size_t threads;
	VEC(struct idler) all; // Only its count is public.
	int64_t polled_us;
};

void idlers_add(struct idlers *idlers, void *owner, const struct lull *lull, int64_t now_us);

// Told that a process is no longer one of them, and until when it is taken to have been still.
typedef void idler_wake(void *owner, int64_t still_us);

// Call it at each tick. Once there are many, those that have long been still are read less often,
// and may be woken up to half a second late: longer, in proportion, if the rate is throttled.
void idlers_poll(struct idlers *idlers, int64_t now_us, double throttle, idler_wake *wake);
// The next poll wakes the children of a process that is gone, to learn who will reap them.
void idlers_note_exit(struct idlers *idlers, pid_t pid);
void idlers_wake_all(struct idlers *idlers, idler_wake *wake);
