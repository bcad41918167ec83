// From one thread's registers and stack bytes to its stack as its programmer would see it. This
// knows nothing of sampling, so a live process, a core file and a test all come through here.
#pragma once
#include "daemon/runtimes/runtimes.h"

// What the snapshots of one process share. One thread at a time may use it.
struct program {
	struct target *target;
	struct space space;
	struct runtimes *runtimes;
};

struct program *program_new(struct target *target); // Takes it, and reads its mappings.
void program_free(struct program *program); // Accepts NULL.
DEFINE_AUTO(struct program *, program_free)

// A thread's newest stack. It is kept from one snapshot to the next, which makes the next cheaper.
// All zero, but for `tid`, is empty.
struct snapshot {
	pid_t tid;
	struct trace trace; // The native frames, which say whether a larger capture would help.
	struct view view;
	struct stack *stack; // NULL before the first. With no frames, it is [lost].
	struct runtimes_thread runtimes;
};

// For a running thread that is about to be captured. True if an interpreter keeps frames for it
// off its stack. They are read by snapshot_take(), so the sooner the capture is made and handed
// over, the more often its native calls can be shown inside them.
bool snapshot_prepare(struct program *program, struct snapshot *snapshot, int64_t now_us);
// After that, if the capture will have to be collected later: keeps those frames as they are now.
void snapshot_note(struct program *program, struct snapshot *snapshot, int64_t now_us);

// `model` is another thread's snapshot that is likely to be alike, or NULL. Returns false, with a
// [lost] stack, if the thread's frames changed under the reading and another try should do better.
// That never happens to a thread that is still.
bool snapshot_take(struct program *program, struct snapshot *snapshot, const struct moment *moment,
		   const struct snapshot *model, int64_t now_us);
// Asks the runtimes about the wait that the snapshot shows. False if none knows it.
bool snapshot_find_holder(struct program *program, struct snapshot *snapshot,
			  const struct proc_syscall *call, int64_t now_us,
			  struct runtime_lock *out);
// Lets go of its trace, which becomes that of `model`, with the stack.
void snapshot_give_trace(struct snapshot *snapshot, struct snapshot *model);
void snapshot_clear(struct snapshot *snapshot);
