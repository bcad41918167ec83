// What dumps say of a thread, as the facts that pmpd would have stored: what the last dump states,
// and for how long the thread has not moved. None of it is observed, since dumps have gaps between.
#pragma once
#include "cli/formats/import/record.h"
#include "common/store/sql.h"

// A record of a dump, with the ids of its rows.
struct sighting {
	struct record record;
	int64_t run, process, thread;
	size_t dump; // Private.
};

struct sightings {
	struct sighting *items;
	size_t count, capacity;
};

// It reorders them.
MUST_USE struct error *history_store(sqlite3 *db, struct sightings *all);
