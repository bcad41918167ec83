// Keeps a process's list of threads, and spends time only on those that have run.
#pragma once
#include "common/map.h"
#include "daemon/sampler/idlers.h"
#include "daemon/sampler/thread.h"
#include <sys/queue.h>

struct visits {
	struct map members; // By tid. Only its count is public.
	struct group *group;
	TAILQ_HEAD(members, member) active, resting;
	bool newly_resting; // Some thread has joined that list without being in a batch.
	bool leader_exited, warned;
	size_t looked_at; // Threads whose stacks could not be kept, in this tick.
	size_t dozers; // Among the active, at the last reading of the clock.

	// How much of the process's CPU clock the threads' own counters explain.
	clockid_t clock;
	bool has_clock, has_baseline; // The latter once time from before the watch is set aside.
	int64_t clock_ns; // As it was before this tick's visits, or 0 if they may have missed some.
	int64_t explained_ns, unexplained_ns;
	size_t overshoots; // Readings in a row of which they explained more than all.
	bool unread; // A shortage kept some of those from being read in this tick.
	int64_t watched_us, woke_us; // The last is when a resting thread turned out to have run.
};

void visits_init(struct visits *visits, struct group *group, pid_t pid);
// Frees all the threads.
void visits_clear(struct visits *visits);

// Looks at the threads that may have run since the last tick, or at `all`. Adds those that have
// started and frees those that have exited.
void visits_make(struct visits *visits, bool all);
// After the first visits. Records the end of the threads that only an earlier pmpd has seen.
void visits_note_missing(const struct visits *visits);
void visits_settle(struct visits *visits);
void visits_list_carriers(struct visits *visits, struct map *out);
// The threads that have lately run and have an account. Returns how many there was room for.
size_t visits_list_active(struct visits *visits, pid_t *out, size_t room);
bool visits_account_for(struct visits *visits, pid_t tid); // See thread_has_account().
// Whether all of them are in long sleeps. Fills in what it knows of the lull.
bool visits_are_idle(const struct visits *visits, struct lull *out);
int64_t visits_used_us(const struct visits *visits); // The process's CPU time, as last read.

// These do for every thread what thread.h says, and never block.
void visits_start_watch(struct visits *visits);
void visits_end_watch(struct visits *visits, bool exited);
void visits_flush(struct visits *visits); // And lets the long sleepers rest.
void visits_doubt_sleeps(struct visits *visits);
