// Where a push's rows come from, and where they go.
#pragma once
#include "cli/fleet/texts.h"
#include "cli/query/lookup.h"
#include "cli/query/source.h"

struct push {
	struct client *client;
	struct source *local;
	sqlite3 *db; // In one read transaction, so that a roll-up cannot come between two reads.
	const struct rules *rules;
	int64_t source; // The key of this database on this host.
	const char *host;
	char *labels; // As an array.
	int64_t version; // Of the rows written last.
	int64_t oldest_us; // Of the database.
};

// Begins a row with the columns that say where it came from.
static inline void push_begin_row(struct push *push, struct buffer *rows)
{
	fields_add(rows, "iis", push->source, push->version, push->host);
	buffer_printf(rows, "%s\t", push->labels);
}

// One step of a push, within one hour. Its rows are keyed by `from_us`, so that they replace those
// of an attempt that was cut short.
struct step {
	int64_t from_us, hour_us;
	struct window window; // Buckets that start in it go whole, and sleeps are clipped to it.
	struct window changed; // Of earlier ones, what the fleet lacks of their totals goes.
};

// Sends the step's samples, sleeps and watches.
MUST_USE struct error *samples_push(struct push *push, const struct step *step);
