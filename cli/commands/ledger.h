// The file behind `pmp stuck --state`: the incidents that have been reported.
//
// An incident is news when it begins, if it turns critical, and when it is over. So is a target
// that goes down, and data that is missing. Threads that come and go behind a reported cause are
// not.
#pragma once
#include "cli/verdict/stalls.h"

struct ledger;

// A missing file is an empty ledger. One that is not a ledger is refused, to keep it from harm.
// Questions about different `targets` may share a file.
MUST_USE struct error *ledger_load(const char *path, const struct selectors *targets,
				   struct ledger **out);
// Takes what is not news out of the assessment, notes the rest, adds what has recovered, and
// concludes again. The ledger must outlive the assessment's use.
void ledger_sift(struct ledger *ledger, struct assessment *assessment, const struct stalls *stalls);
MUST_USE struct error *ledger_save(const struct ledger *ledger);
void ledger_free(struct ledger *ledger); // Accepts NULL.
DEFINE_AUTO(struct ledger *, ledger_free)
