// Keeps looking for the chosen processes, on a thread of its own. It never selects pmpd itself.
// A process stays selected until it exits.
#pragma once
#include "daemon/select/choice.h"

struct finder;

// Copies `choices`, and returns after a first look at every process. With `own_children`, those
// that pmpd starts or adopts from now on are selected too, with their descendants.
MUST_USE struct error *finder_start(const struct choices *choices, bool own_children,
				    struct finder **out);
void finder_stop(struct finder *finder); // Accepts NULL.
DEFINE_AUTO(struct finder *, finder_stop)

// Readable when finder_take() has something.
int finder_fd(const struct finder *finder);
// Appends what was selected since the last call. Call it at least every second.
void finder_take(struct finder *finder, struct found_list *out);
// The same for the matches of choices that have a name. Unless it may wait, it can miss its turn.
void finder_take_matches(struct finder *finder, bool may_wait, struct matches *out);
// Has a process reported again in a while.
void finder_retry(struct finder *finder, pid_t pid);
// Looks at every process now, and appends all that are selected.
void finder_list(struct finder *finder, struct found_list *out);
// Whether a selector, given by its place among the choices, has ever selected anything.
bool finder_has_matched(struct finder *finder, size_t choice, size_t selector);
