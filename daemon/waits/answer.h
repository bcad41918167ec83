// What one look at a wait found. It is shared by reference count once it is complete.
#pragma once
#include "common/ends.h"
#include "daemon/unwind/stack.h"

enum {
	MOST_HOLDERS = 32 // Of one thing.
};

struct answer {
	atomic_int references;
	VEC(struct end) ends; // Their times are CLOCK_MONOTONIC.
	struct stack *variable; // One place: where the lock is, if a module has it. Or NULL.
};

// An answer, and how long it has been true.
struct dated_answer {
	struct answer *answer; // Or NULL.
	int64_t start_us, checked_us; // The first and last looks that gave it.
	int64_t steady_us; // The thread has not run since the look at this time; or 0.
	int64_t moved_us; // The last look that showed a write getting on; or 0.
};

struct answer *answer_new(void);
struct answer *answer_ref(struct answer *answer);
void answer_unref(struct answer *answer); // Accepts NULL.
DEFINE_AUTO(struct answer *, answer_unref)

struct pids {
	pid_t items[MOST_HOLDERS];
	size_t count;
	bool partial; // There may be more.
};

void pids_add(struct pids *pids, pid_t pid); // Unless it is there already.

// Copies `end`, and looks up the name of its holder unless it has one.
void answer_add(struct answer *answer, const struct end *end);
// Adds it once for each of these processes, or once if there are none.
void answer_add_holders(struct answer *answer, struct end end, const struct pids *holders);

// Whether they name the same things and holders. Only a write may have made progress in between:
// a read that gets data is over.
bool answers_agree(const struct answer *a, const struct answer *b);
const struct end *answer_find_write(const struct answer *answer); // The first, or NULL.
