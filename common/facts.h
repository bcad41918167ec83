// What pmpd has found to be true of a thread, for pmp to judge. pmpd knows no threshold and no
// rule, so a fact says only what has held, and since when.
//
// `start_us` is since when no sample has contradicted a fact, perhaps across several runs. It is 0
// in a fact that does not hold. `observed_us` is since when the kernel's counters or a breakpoint
// have covered it without a gap, or 0. Times are CLOCK_MONOTONIC in pmpd, and UTC once stored.
// A depth counts frames from the outermost, which is 1, and leaves out the inlined ones.
#pragma once
#include "common/alloc.h"
#include "common/text.h"

// Each program has its own form of these.
struct stack;
struct state;

// The frame at `depth` has not returned, nor have those outside it.
struct call_fact {
	int64_t start_us, observed_us;
	const struct stack *stack; // The newest that shows it.
	size_t depth;
	// Of the whole stack, with any frames that were left out of it: now, and when first seen.
	int64_t frames, first_frames;
};

// What can end a wait, by its system call. It is stored. 0 is that it is not known.
enum {
	WAKER_THREAD = 1 << 0, // Another thread of its process.
	WAKER_TIMER = 1 << 1,
	WAKER_OUTSIDE = 1 << 2, // Another process, a device, or a signal that it is waiting for.
	WAKER_HANDLER = 1 << 3, // Its process has a handler for a signal that asks for work.
};

// It has been in one wait, or was woken for nothing and went straight back. The kernel knows when
// a sleep began, so this may be older than the recording.
struct wait_fact {
	int64_t start_us;
	int64_t observed_us; // It has not run at all since then.
	const struct stack *stack;
	const struct state *state;
	int64_t wakes; // How often it was seen to have been woken.
	int64_t met_us; // When pmpd first looked at the thread, if it was in this wait then; or 0.
	unsigned wakers;
};

// It has not slept.
struct awake_fact {
	int64_t start_us, observed_us;
	int64_t cpu_us; // Used since the start.
	int64_t voluntary_switches; // The kernel's count, by which the next pmpd can carry on.
};

// It has moved no data, nor found work by polling memory. Reported only while it is awake.
struct quiet_fact {
	// In an interpreter this also takes a sign that no job has been finished unseen.
	int64_t start_us;
	int64_t no_io_us; // Since when it holds without such a sign.
};

// Its general registers, its stack and what else it stores to keep taking the same values.
struct repeat_fact {
	int64_t start_us;
	int64_t tests, matches; // How many states were taken, and how many had been seen before.
	// So do its vector registers and red zone, which only a stop can show. Otherwise it may be
	// making progress there.
	bool complete;
};

// It has gone to sleep here again and again.
struct home_fact {
	int64_t start_us;
	int64_t last_us; // When it was last there. If it is there now, when that sleep began.
	const struct stack *stack;
	const struct state *state;
	size_t loop_depth; // Of the innermost frame that outlasted every absence: its loop.
	size_t kept_depth; // How many of the frames have lasted since it was last there.
	int64_t sleeps;
	int64_t slept_us; // The length of those that have ended.
	bool found_work; // One of them ended because there was something to do.
};

// In rising order of how sure it is to mean trouble. The numbers are stored.
enum failure_kind {
	FAILURE_NONE,
	FAILURE_PENDING, // Its result comes from another call.
	FAILURE_NOT_READY, // There was nothing to read, or no room to write.
	FAILURE_END, // Of a file, which may grow.
	FAILURE_ANSWER, // The program may only have been asking, as whether a file is there.
	FAILURE_ERROR,
};

// A system call that got nowhere.
struct failure {
	enum failure_kind kind;
	char call[16], error[16]; // Such as "openat" and "EEXIST", or "read" and "EOF".
	char subject[160]; // A path or an address, or "" if none could be had.
};

static inline bool failure_is_same(const struct failure *a, const struct failure *b)
{
	return text_equal(a->call, b->call) && text_equal(a->error, b->error) &&
	       (!*a->subject || !*b->subject || text_equal(a->subject, b->subject));
}

// What a loop's other system calls get done, in rising order. The numbers are stored.
enum work {
	WORK_NONE,
	WORK_LOGS, // It writes to standard output or error or a *.log, or appends to a file.
	WORK_READS, // Or finds a file, runs a command or computes between sleeps.
	WORK_DELIVERS, // It writes anything else, or uses a connection.
};

// It goes round one loop, in which a system call fails in the same way each time.
struct retry_fact {
	int64_t start_us, observed_us;
	int64_t last_us; // When it was last seen to.
	int64_t every_us; // From one failure to the next, or 0 if they come too fast to count.
	enum work work;
	struct failure failure;
};

// It goes round one loop, and sends on a connection from which it takes nothing.
struct stream_fact {
	int64_t start_us;
	int64_t last_us; // When it was last seen to.
};

// All that holds of a thread at one moment. All zero is nothing.
struct facts {
	VEC(struct call_fact) calls; // Innermost first.
	struct wait_fact wait;
	struct awake_fact awake;
	struct quiet_fact quiet;
	struct repeat_fact repeat;
	VEC(struct home_fact) homes;
	struct retry_fact retry;
	struct stream_fact stream;
};

// How late a pmpd may be in noticing things. It is stored with each run.
struct latency {
	int64_t repeat_us; // From the start of a spin to that of its repeat_fact.
	// The other end of a wait is looked at again when the wait has aged by one part in so many.
	int64_t recheck_parts;
};
