// Takes snapshots of one thread while it runs, by whichever method capture/route.h allows.
#pragma once
#include "daemon/capture/deep.h"
#include "daemon/capture/timer.h"
#include "daemon/sampler/tick.h"

struct running {
	// The thread's, which it also uses while it sleeps. The rest starts as zero.
	struct task *task;
	struct snapshot *snapshot;
	struct capture_plan *plan;

	struct timer timer;
	struct history history;
	struct deep deep;
	int64_t stops; // By ptrace, ever.
	bool had_breakpoint; // Ever.
	uint64_t user_ticks, system_ticks; // Its counters as of a second or two of CPU time ago.
	int beside_samples; // How many more to take from its own CPU.
	int retries; // Used up in getting its first stack whole.
};

enum outcome {
	OUTCOME_MOVED_ON, // It is no longer as it was seen, and needs another look.
	OUTCOME_PENDING, // Its time goes to a later capture.
	OUTCOME_EXPIRED, // It has slept for so long that no capture is expected.
	// With these, the snapshot is new.
	OUTCOME_CAPTURED, // It may have nothing but an interpreter's frames, or none at all.
	OUTCOME_LATE, // The thread was in the kernel, and only came here afterwards.
	OUTCOME_TRACED, // There are no native frames, because a stop was refused.
};

// Lets go of what only a thread that runs needs.
void running_rest(struct running *running);

// Captures the thread now, or asks the kernel to. `owed_us` has been waiting for a capture.
enum outcome running_capture(struct running *running, struct tick *tick, int64_t owed_us);
// Asks for a capture of a sleeping thread's next burst. False if there is no way to.
bool running_catch_next(struct running *running, struct tick *tick);
// Takes delivery of a capture that was asked for earlier.
enum outcome running_collect(struct running *running, struct tick *tick, bool asleep);
// Does without that capture.
enum outcome running_give_up(struct running *running, struct tick *tick);
// True if the thread was stopped, and the tick's capture has its `hidden_hash`.
bool running_stop_for_spin(struct running *running, struct tick *tick, struct quiet_stretch past);
