// Runs look-ups on a thread of its own, since a search of /proc can be slow or can hang, and keeps
// what the waits of different processes know of each other. Any thread may call it.
#pragma once
#include "daemon/waits/lookup.h"
#include "daemon/waits/peer_registry.h"

enum query_state {
	QUERY_PENDING,
	QUERY_ANSWERED,
	QUERY_DROPPED, // Ask again.
};

// Shared between the asker and the resolver.
struct query {
	atomic_int references;
	struct question question;
	struct answer *answer; // The asker may read it once it is QUERY_ANSWERED.
	_Atomic enum query_state state;
};

struct query *query_new(const struct question *question);
void query_unref(struct query *query); // Accepts NULL.

struct resolver *resolver_new(void);
// Look-ups under way are left to finish by themselves. Accepts NULL.
void resolver_free(struct resolver *resolver);

// Gives it a far larger share of a core, for a short recording.
void resolver_hurry(struct resolver *resolver);
// False while a look-up in process `pid` hangs.
bool resolver_accepts(struct resolver *resolver, pid_t pid, int64_t now_us);
void resolver_ask(struct resolver *resolver, struct query *query);
// Starts on what has been asked, and gives up on what hangs. Call it after each tick.
void resolver_run(struct resolver *resolver, int64_t now_us);

struct peer_registry *resolver_peers(struct resolver *resolver);

// When a thread or process last began a lasting wait. Ids may share an entry.
_Atomic int64_t *resolver_settled_us(struct resolver *resolver, pid_t id);

// One process was found waiting for another.
struct wait_edge {
	pid_t waiter, holder;
};

struct wait_edges {
	struct wait_edge *items;
	size_t count, capacity;
};

void resolver_add_edge(struct resolver *resolver, struct wait_edge edge);
// Those added since the last call. The caller frees the items.
struct wait_edges resolver_take_edges(struct resolver *resolver);
