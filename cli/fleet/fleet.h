// A fleet's recordings in ClickHouse. In a build without libcurl these only say so.
#pragma once
#include "cli/query/source.h"
#include "common/flags.h"

struct fleet_options {
	struct texts urls; // A query uses the first.
	const char *credentials; // A file, or NULL.
	// What a query selects, and what a push tags its data with, where the host may be left out.
	struct texts hosts, labels;
	const char *cluster; // For a push, or NULL.
};

// Sends what the fleet does not have yet from a database. It warns of data that was lost first.
MUST_USE struct error *fleet_push(const struct fleet_options *options, struct source *local,
				  const struct rules *rules);
MUST_USE struct error *fleet_open(const struct fleet_options *options, struct source **out);
