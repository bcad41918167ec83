// Whether a server has workers to spare, and how many connections wait for one.
#pragma once
#include "cli/query/sample.h"
#include "common/map.h"

struct pool {
	size_t workers; // The threads that were seen serving, if they did little else. Otherwise 0.
	double queued; // Connections that had not been accepted, on average; 0 if hardly any.
	const char *address; // Of the listening socket that had most of them.
};

// By the index of each interval that has samples. `sampled_us` gives how much of one was recorded.
// The samples include idle ones.
struct map pools_find(const struct sample *samples, size_t count,
		      int64_t (*sampled_us)(const void *context, size_t interval),
		      const void *context);
