// Recognises glibc's locks and joins in a futex wait. It reads only the space's target, so it
// serves for core files too.
//
// Anything can be a futex, and the word beside one can be anything. So a wait counts only if the
// operation, the expected value, the code that made the call and the memory around the word are
// all those of one kind of lock.
#pragma once
#include "daemon/target/procfs.h"
#include "daemon/unwind/space.h"
#include "daemon/waits/answer.h"

struct futex_wait {
	enum end_kind kind; // END_MUTEX, END_RWLOCK or END_THREAD.
	uint64_t address; // Of the whole lock.
	pid_t owner; // In the target's PID namespace. 0 if there is none, or only readers.
	bool timed;
	bool shared; // The owner may be in another process.
};

// Whether the call is a wait on a futex.
bool futex_is_candidate(const struct proc_syscall *call);
// False if the call waits on anything else. Condition variables and semaphores are ruled out by
// their arguments, at no cost.
bool futex_read(const struct proc_syscall *call, const struct space *space, struct futex_wait *out);
// For the state's `object`: "mutex", "rwlock", "thread" or "".
const char *futex_object(const struct proc_syscall *call, const struct space *space);
// For an answer's `variable`: where the lock is, if a module has it. Or NULL.
struct stack *futex_variable(const struct futex_wait *wait, const struct space *space);
// Adds the wait to an answer. `holder` gives the pid, tid, holder_name and any flags.
void futex_add_end(const struct futex_wait *wait, struct end holder, struct answer *out);
