// Captures one thread with perf, again and again: when to fire, and how long to hold the event.
#pragma once
#include "daemon/capture/event.h"

enum timer_aim {
	TIMER_NOW, // As soon as can be.
	TIMER_SOON, // Once we have had time to move to its CPU.
	TIMER_THIS_BURST,
	TIMER_NEXT_BURST, // It is asleep.
};

// All zero is ready for use.
struct timer {
	int64_t armed_us; // 0 unless a capture is on its way.
	// The rest is private.
	struct event *event;
	enum timer_aim aim;
	int unused;
	uint64_t delay_ns;
	uint64_t burst_ns; // How long the thread lately ran each time it had a CPU.
	uint64_t unswitched_ns; // CPU time since it was last seen to switch.
	bool switches_fast, switches_slowly; // Since the look before.
};

// The thread has run for `ran_ns`, in `switches` bursts, during the last `elapsed_us`.
void timer_note_run(struct timer *timer, uint64_t ran_ns, uint64_t switches, int64_t elapsed_us);

// False if there is no timer to be had.
bool timer_arm(struct timer *timer, pid_t tid, enum timer_aim aim, size_t stack_bytes,
	       int64_t now_us);
// Even after it has fired, an open timer adds to each of the thread's context switches.
bool timer_is_in_the_way(const struct timer *timer, bool asleep);
// Sleeps until it fires, for at most `extra_us` longer than that should take.
void timer_wait(const struct timer *timer, int64_t extra_us);
enum event_result timer_collect(struct timer *timer, bool asleep, struct capture *out);
void timer_cancel(struct timer *timer);
