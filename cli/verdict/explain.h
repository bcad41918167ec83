// The sentences that say what a verdict rests on.
#pragma once
#include "cli/query/profile.h"
#include "cli/verdict/finding.h"

// These add to the finding's evidence. `home` is the one that the thread left, or NULL.
void explain_call(struct finding *finding, const struct call_fact *call,
		  const struct home_fact *home);
void explain_computing(struct finding *finding);
void explain_wait(struct finding *finding, const struct wait_fact *wait,
		  const struct home_fact *home);
void explain_health(struct finding *finding);
void explain_suspicion(struct finding *finding);

// Which lines the loop in the blamed frame covers, and what it calls, going by the samples.
void explain_loop(struct finding *finding, const struct profile *profile);
// The process's title, if it is one that a server has rewritten to say what it is doing.
void explain_title(struct finding *finding);
// What the rules suggest doing next.
void explain_hint(struct finding *finding);
