// The other ends of one process's lasting waits: all that the sampler needs of this folder.
// It belongs to one thread at a time. Only waits_tick() reads the process, and so may block.
#pragma once
#include "daemon/snapshot/snapshot.h"
#include "daemon/target/state.h"
#include "daemon/waits/resolver.h"

// What the newest capture of a thread showed.
struct wait_thread {
	pid_t tid;
	uint64_t start_ticks;
	const struct proc_syscall *call; // NULL unless it is asleep, and then the rest is unused.
	const struct state *state;
	uint64_t stack_hash;
	struct snapshot *snapshot; // Borrowed until the thread is removed.
};

// There is one whenever an answer changes, and one with `end_us` when it stops being true.
struct wait_record {
	pid_t tid;
	uint64_t start_ticks;
	struct dated_answer seen;
	int64_t end_us;
};

// `resolver` must outlive it.
struct waits *waits_new(struct resolver *resolver, pid_t pid);
void waits_free(struct waits *waits); // Accepts NULL.

// The thread is new, or has run since the last time.
void waits_observe(struct waits *waits, const struct wait_thread *seen, int64_t now_us);
// The thread has exited.
void waits_remove(struct waits *waits, pid_t tid, int64_t now_us);
// The process is no longer watched. When it is again, every thread has to be observed.
void waits_clear(struct waits *waits, int64_t now_us);
// Takes in answers, and starts the look-ups that are due. Call it after the threads' visits.
void waits_tick(struct waits *waits, struct program *program, int64_t now_us);
// When it next needs a tick if no thread runs, or INT64_MAX.
int64_t waits_due_us(const struct waits *waits, int64_t now_us);
// Whether the other end of some wait should be known by now, and is not.
bool waits_are_behind(const struct waits *waits, int64_t now_us);
// Hands over the records since the last call. They are borrowed.
void waits_flush(struct waits *waits, void (*emit)(void *context, const struct wait_record *record),
		 void *context);
