// All that got nowhere for a while in a window, ended or not, even if it stayed under the
// threshold.
#pragma once
#include "cli/verdict/assessment.h"
#include "cli/verdict/incidents.h"

#define SHORTEST_STALL_US (2 * SECOND_US) // pmpd keeps no facts that were briefer.

struct stalls {
	struct assessment *assessment; // It owns the findings.
	struct incidents incidents;
	int64_t shortest_us; // The shortest that was looked for, which is more in a long window.
};

// `query->window` should not reach far beyond what was recorded. Of the criteria it takes the
// threshold, as an upper bound, and what is ignored. A fleet has no stalls.
MUST_USE struct error *stalls_load(struct source *source, const struct query *query,
				   const struct criteria *criteria, struct stalls **out);
void stalls_free(struct stalls *stalls); // Accepts NULL.
DEFINE_AUTO(struct stalls *, stalls_free)
