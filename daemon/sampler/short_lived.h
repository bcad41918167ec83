// Makes a process's CPU time add up to the kernel's, by recording what was used by threads and
// children that came and went between ticks. Only while there is much of that are their stacks
// asked for.
#pragma once
#include "daemon/sampler/offspring.h"

struct short_lived {
	bool counts_children; // The owner's to set.

	// The rest is private.
	struct visits *visits;
	pid_t pid;
	bool has_joined, has_reaped;
	struct tally processes; // That of threads is the group's.
	int64_t used_us, tallied_us; // The process's clock, and the tallies, after the last tick.
	int64_t checked_us, checked_used_us; // When its children's time was last read.

	// The last second or less.
	struct {
		int64_t start_us, missing_us;
		size_t ticks, started; // Ticks in which time went missing, and tasks.
	} recent;
	int64_t life_us; // The CPU time of each of those tasks, before that.
	int64_t needed_us, tried_us; // When stacks were last worth having, and last asked for.
	int64_t retry_us; // They are not asked for again before this.
	struct offspring *offspring;
	struct proc_stat first; // As of when that was opened.
};

void short_lived_init(struct short_lived *self, struct visits *visits, pid_t pid);
void short_lived_clear(struct short_lived *self);
// Call it after the threads' visits, and with `is_last` if there may be no more.
void short_lived_tick(struct short_lived *self, bool is_last);
// Call it before the tick's program is freed.
void short_lived_rest(struct short_lived *self);
// This never blocks.
void short_lived_flush(struct short_lived *self, bool is_last);
