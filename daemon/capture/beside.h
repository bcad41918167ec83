// Reading a running thread from its own CPU, where it cannot run while we do.
//
// An interpreter's calls can be shorter than the time that it takes to copy them, and then a reader
// on another CPU sees only their callers. One that is woken on the thread's CPU by the thread's
// timer finds it as the timer left it. To the thread this is a preemption like any other: unlike a
// stop, it interrupts no system call, and ends when we sleep, are stopped or die.
#pragma once
#include "daemon/target/task.h"
#include <sched.h>

// All zero is not there.
struct beside {
	bool is_there;
	cpu_set_t allowed; // Our own CPUs.
};

// Moves the calling thread, unless that CPU is not one of ours or the thread would starve us there.
void beside_go(struct beside *beside, struct task *task);
void beside_leave(struct beside *beside);
#define beside_leave_auto beside_leave

// Since Linux 6.12, a thread that asks for a short slice is run sooner after a wake. 0 is the
// usual.
void beside_ask_for_slice(uint64_t slice_ns);
