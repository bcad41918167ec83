// The thread that a lock or a join names, as pmpd knows it.
#pragma once
#include "daemon/waits/namespace.h"
#include "daemon/waits/question.h"

// Looks among the waiter's own threads, which takes no search and cannot hang. False, with nothing
// added, if the owner is not one of them and may be in another process.
bool owners_answer_own(struct namespace_threads *threads, const struct question *question,
		       struct answer *out);
// For when that was false. It reads other processes' mappings.
void owners_answer_foreign(const struct question *question, struct answer *out);
