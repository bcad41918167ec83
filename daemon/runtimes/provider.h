// What a runtime tells pmpd about its frames. A process has every provider that detects itself in
// it, so one language inside another needs nothing more. docs/architecture.md says how to add one.
//
// A provider only reads, and the process runs on while it does. What it cannot make sense of it
// leaves as native frames: a missing name is a small loss, and a wrong one a great one.
#pragma once
#include "common/ends.h"
#include "daemon/runtimes/chain.h"
#include "daemon/runtimes/host.h"
#include "daemon/runtimes/readings.h"
#include "daemon/runtimes/tasks.h"
#include "daemon/unwind/source_frame.h"
#include "daemon/unwind/walk.h"
#include <libelf.h>

enum expansion {
	EXPANSION_UNKNOWN, // It has nothing to say about this frame.
	EXPANSION_DONE,
	EXPANSION_LOST, // The frame is its own, and can no longer be read. So is the stack lost.
};

// What a native frame is to an interpreter.
enum role {
	ROLE_FOREIGN,
	ROLE_INTERNAL, // The interpreter's own code, which its user did not write.
	ROLE_REQUEST, // Its own, but shown: it is one request, and is never entered inside itself.
	ROLE_EVALUATOR, // It runs interpreted calls, which take its place.
};

struct pc_range {
	uint64_t start, end;
};

static inline bool pc_range_has(struct pc_range range, const struct frame *frame)
{
	return frame->pc - !frame->interrupted - range.start < range.end - range.start;
}

// What a runtime knows about a thread's wait, and the kernel does not. All zero is nothing.
struct runtime_wait {
	struct label *label; // A frame to show inside the innermost call. Borrowed.
	bool for_interpreter; // It sleeps for the lock that lets one thread at a time interpret.
	bool interpreter_contended; // That lock has lately changed hands.
};

// A lock of the runtime's own that a thread waits for, or a thread that it joins.
struct runtime_lock {
	enum end_kind kind; // END_RUNTIME_LOCK or END_THREAD.
	unsigned flags; // END_TIMED if the program gave a timeout; END_HOLDER_GONE.
	// To follow "waits for". It stays the same while the wait lasts, so it has no address that
	// a collector may change, and no data of the program's. "" for a join.
	char name[160];
	pid_t holder; // In the process's own namespace, or 0 if that is not known.
	uint64_t holder_task; // Or the id of the task that holds it.
};

// Every member is optional. `self` is what `detect` gave.
struct provider {
	// NULL if the runtime is not in the process, or has a layout that is not known, which
	// deserves a notice. Then it is asked again when the mappings change. A provider without
	// this is in every process.
	void *(*detect)(struct host *host);
	void (*close)(void *self);
	size_t thread_size; // Of host->thread, which is zeroed at first and kept between calls.

	// For frames on the native stack.

	// The caller of the walk's last frame, if that is this runtime's.
	enum step (*step)(void *self, struct host *host, struct walk *walk, struct rule *rule);
	// Appends the frames that the programmer wrote for a frame of generated code, innermost
	// first. Their places need only last until the next tick. `out` has the frames further in.
	enum expansion (*expand)(void *self, struct host *host, const struct frame *frame,
				 struct frames *out);
	// Once all are expanded: may add frames that say what a stripped runtime is doing. `call`
	// is NULL if the thread is running.
	void (*annotate)(void *self, struct host *host, const struct proc_syscall *call,
			 struct frames *frames);

	// For an interpreter that keeps its frames elsewhere. interpreter.h says what is done with
	// the answers.

	const char *module; // What those frames are said to be in.
	bool ops_are_calls; // The evaluator calls a function for each op, which is no native call.
	enum role (*role)(void *self, const struct frame *frame);
	// Appends the thread's calls, innermost first, reading through host->remote alone. False if
	// anything on the way was not what it should be.
	bool (*calls)(void *self, struct host *host, struct chain *out);
	// `call` is NULL if the thread is running.
	void (*waits)(void *self, struct host *host, const struct frames *native,
		      const struct proc_syscall *call, struct runtime_wait *out);
	// Appends the variables of a frame that was made of one of its `calls` a moment ago, or
	// of one of its `tasks`.
	void (*variables)(void *self, struct host *host, const struct frame *frame,
			  struct reading_terms terms, struct readings *out);

	// For any runtime.

	char *(*thread_name)(void *self, struct host *host); // Or NULL.
	// Who can end a sleeping thread's wait. It is asked only now and then, about a wait that
	// has lasted, so it may be costly. False if the wait is no lock or join of this runtime's.
	bool (*holder)(void *self, struct host *host, const struct frames *frames,
		       const struct proc_syscall *call, struct runtime_lock *out);

	// For a runtime with tasks. tasks.h has the contract.

	const char *task_noun; // Such as "goroutine". Reports add an "s" for several.
	// Gives each live task to tasks_add(). It is asked every second or so, or less often if it
	// is costly, and about no thread: host->thread is zeroed. False if the list could not be
	// read to its end, so that a task which was not given may still be there.
	bool (*tasks)(void *self, struct host *host, struct task_sink *sink);

	// With no process at hand.

	// The runtime's own table of names in a binary. This one runs in the symbol worker.
	struct name_table (*open_names)(Elf *elf);
	// Takes apart, in place, a name that the runtime gave its code in a file for profilers.
	bool (*split_name)(char *name, struct source_frame *out);
};

// providers.c lists them, ending with NULL.
extern const struct provider *const providers[];
