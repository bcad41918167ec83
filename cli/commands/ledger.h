// The file behind `pmp stuck --state`: the episodes that have been reported.
//
// An episode is news once, and once more if it turns critical. A thread that merely joins the queue
// behind a reported one is not.
#pragma once
#include "cli/verdict/assessment.h"

struct ledger;

// A missing file is an empty ledger. One that is not a ledger is refused, to keep it from harm.
MUST_USE struct error *ledger_load(const char *path, struct ledger **out);
// Takes what is not news out of the assessment, notes the rest, and concludes again.
void ledger_sift(struct ledger *ledger, struct assessment *assessment);
MUST_USE struct error *ledger_save(const struct ledger *ledger);
void ledger_free(struct ledger *ledger); // Accepts NULL.
DEFINE_AUTO(struct ledger *, ledger_free)
