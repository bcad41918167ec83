// Findings in the fleet. Each host judges its own threads, at a ladder of thresholds, and a query
// takes the highest rung that is not above its own and drops what is too young.
#pragma once
#include "cli/fleet/push.h"
#include "cli/verdict/report.h"

// The present findings, and the episodes that ended since then.
MUST_USE struct error *findings_push(struct push *push, int64_t since_us);
// `filter` is a condition on a row's host and labels.
MUST_USE struct error *findings_fetch(struct client *client, const char *filter,
				      const struct query *query,
				      const struct report_options *options, struct report *report);
