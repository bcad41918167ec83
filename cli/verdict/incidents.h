// One root cause is one incident, however many threads and processes it holds up.
//
// A finding has keys: its thread, the thread at the root of its chain, and the things that those
// wait on, such as a peer, a file or a lock. A root that waits on nothing known has its place in
// its service instead. Findings that share a key and overlap in time are one incident. Keys are
// the same in every recording, so they also tell an incident again once its victims have changed.
// A client that knows only the name of its server goes with a request that is stuck there.
#pragma once
#include "cli/verdict/finding.h"
#include "common/map.h"

struct incident {
	struct selection findings; // Oldest first.
	const struct finding
		*cause; // The root of the gravest, or of its server. It may be healthy.
	const struct finding *gravest; // By severity, and then by length.
	struct window window;
	bool ended;
	struct map keys; // Of uint64_t, each under itself.
	// Weaker than keys, for when those tell nothing: it goes on from an earlier incident if
	// that left one of the traces that it seeks. These are its places and its servers.
	struct map traces, sought;
};

struct incidents {
	struct incident *items;
	size_t count, capacity;
};

// Those among the findings of both, oldest first.
struct incidents incidents_find(const struct selection *some, const struct selection *more);
// Also what `AUTO(incidents_clear) struct incidents` runs.
void incidents_clear_auto(struct incidents *incidents);

// The key of a finding's thread.
uint64_t incident_thread_key(const struct finding *finding);
// The healthy thread that holds the lock for which they wait, or NULL if there is none.
const struct finding *incident_holder(const struct incident *incident);
// The mount or the peer that it waits on, as any other program might too. Or NULL.
const struct end *incident_shared_end(const struct finding *finding);
