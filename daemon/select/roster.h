// What the finder knows of each process, and the decisions that follow. It does no reading itself.
//
// A process can become a target at any time, by an exec, a new title or a move to another cgroup,
// but nearly always does so while it is young. So it is looked at less often as it ages.
#pragma once
#include "daemon/select/choice.h"

// Copies `choices`.
struct roster *roster_new(const struct choices *choices, bool own_children);
void roster_free(struct roster *roster);

// A round is a begin, a visit to each process listed, and an end. A full one lists them all.
void roster_begin(struct roster *roster, bool full);
// True if roster_update() should follow, with the process read afresh, or NULL if the process is
// gone.
bool roster_visit(struct roster *roster, const struct census_entry *entry);
void roster_update(struct roster *roster, pid_t pid, const struct candidate *candidate);
// Appends what has become selected, or is due for a retry.
void roster_end(struct roster *roster, struct found_list *out);

// Whether children come so fast that there is no point in finding them while they are young.
bool roster_is_swamped(const struct roster *roster);

// A blocked process is passed over until its roster_update().
void roster_block(struct roster *roster, pid_t pid);
void roster_retry(struct roster *roster, pid_t pid);
void roster_list(const struct roster *roster, struct found_list *out);
// Appends those found since the last call. One may come more than once.
void roster_take_matches(struct roster *roster, struct matches *out);
// Whether any process has been selected as the child of another, or is expected to be.
bool roster_has_family(const struct roster *roster);
bool roster_has_matched(const struct roster *roster, size_t choice, size_t selector);
