// Decides when to look at the other end of one thread's wait, and which answers are worth keeping.
// It does no reading itself.
//
// A wait is looked at once it has lasted. One that has a holder is looked at again, less often as
// it ages, because a holder can change without waking those who wait.
#pragma once
#include "daemon/waits/survey.h"

#define LOOKOUT_NEVER INT64_MAX

// An answer, and how long it has been true.
struct sighting {
	struct answer *answer; // Or NULL.
	int64_t start_us, checked_us; // The first and last looks that gave it.
	int64_t steady_us; // The thread has not run since the look at this time; or 0.
	int64_t moved_us; // The last look that showed a write getting on; or 0.
};

// All zero is a thread that is not waiting.
struct lookout {
	uint64_t wait; // Tells one wait from another. 0 for none.
	int64_t since_us, woke_us, looked_us;
	int64_t patience_us; // Between looks at a thread that keeps waking. It outlasts the wait.
	struct ticket *ticket; // A look under way.
	struct sighting sighting;
	bool idle; // The sighting shows only a wait for input, with nobody else to name.
	bool kept; // The sighting is in the database.
	bool changed; // Since it was put there.
};

// Forgets the wait, and starts on another unless `wait` is 0.
void lookout_restart(struct lookout *lookout, uint64_t wait, int64_t now_us);
// The thread has run, and is back in the same wait.
void lookout_note_wake(struct lookout *lookout, int64_t now_us);
int64_t lookout_due_us(const struct lookout *lookout);
// A look begins. Takes `ticket`.
void lookout_ask(struct lookout *lookout, struct ticket *ticket, int64_t now_us);
// Whether the finished look puts an end to the sighting.
bool lookout_is_contradicted(const struct lookout *lookout);
// Takes in the finished look. Returns whether the sighting has lasted, and has something to say.
bool lookout_accept(struct lookout *lookout);
