// Whether a process can be watched, and what to do about it if not.
#pragma once
#include "common/error.h"
#include "daemon/target/task.h"

// Opens /proc/PID/task. The caller closes *directory if it was set, even after an error.
MUST_USE struct error *access_open(pid_t pid, int *directory, uint64_t *start_ticks);
// Finds a live thread there, and tries what sampling needs without disturbing it. The code of the
// error is ESRCH if there is none, EPERM for a matter of permission, and ENOEXEC for a program of
// the wrong kind.
MUST_USE struct error *access_check(int directory, pid_t pid, pid_t *tid, struct proc_stat *stat);
// Explains a refusal with `code`, by looking at who the target is and how the system is set up.
RETURNS_ERROR struct error *access_explain(pid_t pid, pid_t tid, int code);
// Fails if another program is tracing the thread.
MUST_USE struct error *access_check_untraced(pid_t pid, pid_t tid);

bool access_has_capability(int capability); // A CAP_* of linux/capability.h.
