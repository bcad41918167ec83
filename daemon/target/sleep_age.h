// When a sleeping thread last ran, which may be long before pmpd came.
//
// The scheduler stamps a thread as it leaves a CPU, by a clock of that CPU's own. It leaves out
// interrupts, stolen time and suspend, so those of two CPUs drift apart by hours. The only way to
// read one is to run there, and look at our own stamp. All that it leaves out makes an age shorter.
#pragma once
#include "daemon/target/task.h"

// A moment, by CLOCK_MONOTONIC, since which the thread has not run; or 0 if the kernel does not
// say. `stat` has to be from the same sleep, which the caller checks afterwards.
int64_t sleep_age_since_us(struct task *task, const struct proc_stat *stat);

// The stamp in the text of /proc/PID/sched, in microseconds; or 0.
int64_t sleep_age_parse_us(const char *text);
