// The tables in ClickHouse. docs/fleet.md describes them.
#pragma once
#include "cli/fleet/client.h"

// Creates those that are missing. With a `cluster` they are distributed over it.
MUST_USE struct error *tables_create(struct client *client, const char *cluster);
// Refuses those that are distributed over a cluster with replicas. Missing ones are no error.
MUST_USE struct error *tables_check(struct client *client);
