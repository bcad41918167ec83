// ClickHouse's HTTP interface.
#pragma once
#include "cli/fleet/fields.h"
#include "common/error.h"

enum {
	KEYS_PER_QUERY = 10000 // Of up to 21 bytes each. By default a query may have 256 KiB.
};

struct client;

// Credentials come from the file, else from the one in $PMP_FLEET_CREDENTIALS, else from
// $PMP_FLEET_USER and $PMP_FLEET_PASSWORD. A URL that has any is refused. Nothing is sent yet.
MUST_USE struct error *client_open(const char *url, const char *credentials, struct client **out);
void client_close(struct client *client); // Accepts NULL.
DEFINE_AUTO(struct client *, client_close)
const char *client_url(const struct client *client);

// Failures that may pass are retried, so a statement must be safe to repeat. The code is ENOENT if
// a table is missing, EACCES if the user lacks the right, and EAGAIN if the server or a shard
// stayed out of reach.

// `answer` gets the rows as TabSeparated, and may be NULL.
MUST_USE struct error *client_query(struct client *client, struct buffer *answer,
				    const char *format, ...) PRINTF(3, 4);
// Sends `rows`, if there are any, compressed, and empties it.
MUST_USE struct error *client_insert(struct client *client, const char *table, struct buffer *rows);
