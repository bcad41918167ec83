// Decides how a running thread is captured, and above all whether it may be stopped. Nothing else
// decides that, and nothing here does I/O. Sleeping threads are never stopped.
#pragma once
#include "daemon/target/task.h"

// What the user asked for.
enum route {
	ROUTE_AUTO, // perf, or else a stop for a thread that does nothing but compute.
	ROUTE_PTRACE,
	ROUTE_NO_STOP,
	ROUTE_COUNT,
};

extern const char *const route_names[ROUTE_COUNT];

// A stretch in which a thread has neither slept nor moved data. All zero is none.
struct quiet_stretch {
	int64_t since_ns; // A reading of its CPU time.
	int64_t sleeps; // The kernel's count. If that has risen, the stretch is over.
};

// What a thread has been seen to do besides computing. All zero is a thread that was never read.
// Its times in nanoseconds are readings of the thread's CPU time.
struct history {
	struct task_usage usage; // The last reading.
	struct quiet_stretch past; // Set by whoever knew the thread before the first.
	int64_t stops; // Ours since then, each of which the kernel counts as a sleep.
	int64_t sleeps; // All that were its own doing.
	int64_t system_ns; // Recent system time, beyond what computing explains.
	int64_t called_ns; // When it last read or wrote, or tried to.
	int64_t moved_ns; // When it last slept or moved any data.
	int64_t stretch_ns; // When it last slept, moved much data or worked in the kernel.
	int64_t longest_ns; // The longest stretch that ended so.
	bool communicates; // It has slept or moved more than a program's start explains.
	bool uses_kernel;
	int64_t queued_until_us; // Until then, it waits too long for a CPU to be worth stopping.
	int64_t fragile_us; // When it was last known to be in a call that a stop would spoil, or 0.
};

void history_add(struct history *history, const struct task_usage *usage, int64_t now_us);
// We tried to stop it, and waited this long for that.
void history_add_stop(struct history *history, int64_t waited_us, int64_t now_us);
// The thread was found asleep in `call`.
void history_add_sleep(struct history *history, const struct proc_syscall *call, bool on_socket,
		       int64_t now_us);

enum purpose {
	PURPOSE_STACK,
	PURPOSE_NATIVE_CALLS, // Of a thread whose interpreter's frames can be read without them.
	PURPOSE_SPIN, // The vector registers and red zone, which perf does not give.
};

enum method {
	METHOD_PERF,
	METHOD_STOP,
	METHOD_SOON, // No stop yet, but a few ticks of computing would allow one.
	METHOD_LATER, // It could be stopped, but is too short of CPU just now.
	METHOD_NONE,
};

// `has_timer` is whether a perf timer can be set on the thread. Only a history that has just been
// added to can justify a stop; an older one can only rule it out.
enum method route_choose(enum route route, enum purpose purpose, bool has_timer,
			 const struct history *history, int64_t now_us);
