// Who can end a thread's wait for a Lock, an RLock or another thread.
#pragma once
#include "daemon/runtimes/python/interpreter.h"

// As a provider's `holder`, for a thread that sleeps on a futex.
bool threading_find_holder(struct python *python, const struct python_state *waiter,
			   const struct proc_syscall *call, int64_t now_us,
			   struct runtime_lock *out);
