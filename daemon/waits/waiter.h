// Decides when to look at the other end of one thread's wait, and which answers are worth keeping.
// It does no reading itself.
//
// A wait is looked at once it has lasted. One that has a holder is looked at again, less often as
// it ages, because a holder can change without waking those who wait.
#pragma once
#include "daemon/waits/answer.h"

#define WAITER_NEVER INT64_MAX

// All zero is a thread that is not waiting.
struct waiter {
	uint64_t wait; // Tells one wait from another. 0 for none.
	int64_t since_us, woke_us;
	int64_t looked_us; // The caller sets it when a look begins.
	int64_t backoff_us; // Between looks at a thread that keeps waking. It outlasts the wait.
	struct dated_answer seen;
	bool idle; // The answer shows only a wait for input, with nobody else to name.
	bool kept; // The answer is in the database.
	bool changed; // Since it was put there.
};

// Forgets the wait, and starts on another unless `wait` is 0.
void waiter_restart(struct waiter *waiter, uint64_t wait, int64_t now_us);
// The thread has run, and is back in the same wait.
void waiter_note_wake(struct waiter *waiter, int64_t now_us);
int64_t waiter_due_us(const struct waiter *waiter);
// Whether a new answer puts an end to the one before.
bool waiter_is_contradicted(const struct waiter *waiter, const struct answer *answer);
// Takes in a new answer about a thread of process `pid`. Returns whether it has lasted, and has
// something to say.
bool waiter_accept(struct waiter *waiter, struct answer *answer, pid_t pid);
