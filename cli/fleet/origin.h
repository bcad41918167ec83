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
