// A thread that waits for the symbol worker, so that nothing else has to.
#pragma once
#include "common/alloc.h"
#include "daemon/symbols/symbolizer.h"
#include <sys/queue.h>

struct lookup {
	struct module *module; // A reference.
	VEC(uint64_t) addresses;
	int64_t not_before_us; // On the monotonic clock, or 0.
	bool is_rehearsal; // It only has the worker load the module, and is never answered.
	struct scope
		*scope; // A reference, or NULL. It is filled in instead, and is its own answer.
	struct symbols *symbols; // The answer, unless there is an error.
	struct error *err;
	TAILQ_ENTRY(lookup) link;
};

void lookup_free(struct lookup *lookup); // Accepts NULL.
DEFINE_AUTO(struct lookup *, lookup_free)

struct lookups;

// The thread calls `answered` after each answer.
MUST_USE struct error *lookups_start(const struct symbolizer_options *options,
				     void (*answered)(void *context), void *context,
				     struct lookups **out);
// Waits for the lookup under way, and drops the rest. Accepts NULL.
void lookups_stop(struct lookups *lookups);

// Takes `lookup`.
void lookups_ask(struct lookups *lookups, struct lookup *lookup);
// The oldest answer, or NULL.
struct lookup *lookups_take(struct lookups *lookups);
bool lookups_answered(struct lookups *lookups);
