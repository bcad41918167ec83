// The thread that a lock or a join names, as pmpd knows it.
#pragma once
#include "daemon/runtimes/provider.h"
#include "daemon/waits/namespace.h"
#include "daemon/waits/question.h"

// Looks among the waiter's own threads, which takes no search and cannot hang. False, with nothing
// added, if the owner is not one of them and may be in another process.
bool owners_answer_own(struct namespace_threads *threads, const struct question *question,
		       struct answer *out);
// The same for a lock that a runtime described.
void owners_answer_runtime(struct namespace_threads *threads, const struct runtime_lock *lock,
			   struct answer *out);
// For when owners_answer_own() was false. It reads other processes' mappings.
void owners_answer_foreign(const struct question *question, struct answer *out);
