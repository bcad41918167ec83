// Recognises glibc's locks and joins in a futex wait.
//
// Anything can be a futex, and the word beside one can be anything. So a wait counts only if the
// operation, the expected value, the code that made the call and the memory around the word are
// all those of one kind of lock.
#pragma once
#include "common/ends.h"
#include "daemon/target/procfs.h"
#include "daemon/unwind/space.h"

struct futex_wait {
	enum end_kind kind; // END_MUTEX, END_RWLOCK or END_THREAD.
	uint64_t address; // Of the whole lock.
	pid_t owner; // In the target's PID namespace. 0 if there is none, or only readers.
	bool timed;
	bool shared; // The owner may be in another process.
};

// By the arguments alone, which rule out condition variables and semaphores at no cost.
bool futex_is_candidate(const struct proc_syscall *call);
// False if thread `tid` is waiting on anything else.
bool futex_read(pid_t tid, const struct proc_syscall *call, const struct space *space,
		struct futex_wait *out);
// For the state's `object`: "mutex", "rwlock", "thread" or "".
const char *futex_object(pid_t tid, const struct proc_syscall *call, const struct space *space);
