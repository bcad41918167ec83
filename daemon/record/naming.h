// Gets every location a name.
//
// The database is the queue: a location says how good its names are, and those that could be
// better are looked up while their module is at hand. So a pmpd finishes what a killed one left,
// and debug files that were installed later improve old data.
#pragma once
#include "daemon/record/lookups.h"
#include "daemon/record/writer.h"
#include "daemon/unwind/stack.h"

// The caller keeps both.
struct naming *naming_new(struct writer *writer, struct lookups *lookups);
void naming_free(struct naming *naming); // Accepts NULL.

// A stack passes through `module`, which may be NULL.
void naming_meet(struct naming *naming, struct module *module);
// A module that is held before it is first met gets no lookups until it is released, and its
// locations have a quality of -2. Both accept NULL, and the second needs a transaction.
void naming_hold(struct naming *naming, struct module *module);
void naming_release(struct naming *naming, struct module *module);
// `place` has just got a row. Within a transaction, as is the next.
void naming_add(struct naming *naming, const struct place *place, int64_t module_id,
		int64_t location_id);
// Stores the answers that have come, and asks the next questions.
void naming_advance(struct naming *naming);
// The transaction was rolled back, so what it stored must be asked again.
void naming_rolled_back(struct naming *naming);
// To be called after a commit.
void naming_committed(struct naming *naming);

// Whether any location still waits for its name.
bool naming_is_waiting(const struct naming *naming);
