// Answers questions on a thread of its own, since a search of /proc can be slow or can hang.
// One survey runs at a time, and they are spaced so as to use a small share of a core.
#pragma once
#include "daemon/waits/inquiry.h"

// Shared between the asker and the survey.
struct ticket {
	atomic_int references;
	struct question question;
	struct answer
		*answer; // The asker may set its variable beforehand, and read it once `done`.
	atomic_bool done;
};

struct ticket *ticket_new(const struct question *question);
void ticket_unref(struct ticket *ticket); // Accepts NULL.

// All zero is ready for use.
struct surveyor {
	struct survey *next, *current;
	int64_t started_us;
	int64_t paid_us; // When the CPU time used so far will have been earned.
	int abandoned;
};

// Whether no survey is under way, and their share of time allows another.
bool surveyor_is_free(struct surveyor *surveyor, int64_t now_us);
void surveyor_ask(struct surveyor *surveyor, struct ticket *ticket);
// Starts on what has been asked.
void surveyor_start(struct surveyor *surveyor, int64_t now_us);
// A survey under way is left to finish by itself.
void surveyor_clear(struct surveyor *surveyor);
