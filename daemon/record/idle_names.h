// Most of a host's programs do nothing but wait for work, and their symbols are not worth loading.
// This holds back the naming of their modules until they run, exit, take part in a wait that
// could be a hang, or a reader asks.
#pragma once
#include "common/store/locks.h"
#include "daemon/record/batch.h"
#include "daemon/record/naming.h"

// All zero is empty.
struct idle_names {
	struct map processes; // By pid.
};

// These are called within a transaction, and the first before the batch is stored.
void idle_names_sift(struct idle_names *idle, struct naming *naming, const struct batch *batch);
void idle_names_serve(struct idle_names *idle, struct naming *naming, const struct locks *locks);
// Holds nothing back any more. `naming` may be NULL, and then those names are never loaded.
void idle_names_release(struct idle_names *idle, struct naming *naming);
