// What became of the targets as a whole: which are down, when they were restarted, and whether
// pmpd ended them. Only a database file knows, and other sources give nothing.
#pragma once
#include "cli/query/source.h"

// A target of pmpd's that is meant to be running.
struct service {
	const char *name; // The catalog's.
	bool is_up;
	int64_t since_us; // When it was first seen to be so.
};

struct services {
	struct service *items;
	size_t count, capacity;
};

// Those that pmpd last knew of within `recent`, by name. If the query has targets, only those that
// one of their processes has belonged to.
MUST_USE struct error *services_load(const struct source *source, struct catalog *catalog,
				     const struct query *query, struct window recent,
				     struct services *out);

// A main process took the place of an earlier one: by its pidfile, or else by its name and cgroup.
struct restart {
	const struct process *before, *after;
	struct window down; // From the last sight of the one to the first of the other.
};

struct restarts {
	struct restart *items;
	size_t count, capacity;
};

// Also what `AUTO(restarts_clear) struct restarts` runs.
static inline void restarts_clear_auto(struct restarts *restarts)
{
	free(restarts->items);
	*restarts = (struct restarts){ 0 };
}

// Those of the query's targets within its window, in order.
MUST_USE struct error *services_load_restarts(const struct source *source, struct catalog *catalog,
					      const struct query *query, struct restarts *out);

// If the last that was recorded of the query's targets is a command that `pmpd watch --timeout`
// then ended, sets *out_us to that timeout, and otherwise to 0.
MUST_USE struct error *services_load_timeout(const struct source *source, const struct query *query,
					     int64_t *out_us);
