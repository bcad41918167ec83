// Whether a server has workers to spare, and how many connections wait for one.
#pragma once
#include "cli/query/sample.h"

struct pool {
	size_t workers; // The threads that were seen serving, if they did little else. Otherwise 0.
	double queued; // Connections that had not been accepted, on average; 0 if hardly any.
	const char *address; // Of the listening socket that had most of them.
};

// One for each of `interval_count` intervals, of which `sampled_us` says how much was sampled. The
// samples include idle ones. The caller frees the array.
struct pool *pools_find(const struct sample *samples, size_t count, const int64_t *sampled_us,
			size_t interval_count);
