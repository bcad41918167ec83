// Captures a thread that is not running, without waking it. Only SP and PC are known.
#pragma once
#include "daemon/target/capture.h"
#include "daemon/target/task.h"

// `before` was read earlier than anything else that the caller knows about this sleep. Fails with
// EAGAIN if the thread has run since then.
bool asleep_capture(struct task *task, struct target *target, const struct proc_schedstat *before,
		    const struct capture_plan *plan, struct proc_syscall *call,
		    struct capture *out);
// Whether it is still in that sleep, so that what has been read since belongs with the capture.
bool asleep_still(struct task *task, const struct proc_schedstat *before,
		  const struct proc_syscall *call);
