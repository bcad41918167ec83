// What a service waits for, and its pool of workers.
#pragma once
#include "cli/query/comparison.h"
#include "cli/render/document.h"

// "all 4 workers busy, 12 connections queued on 127.0.0.1:8000", or NULL if neither is so. Without
// `is_long` it has fewer words. The caller frees it.
char *pool_describe(struct pool pool, bool is_long);
json_object *pool_json(struct pool pool); // Null likewise.

// The heaviest waits that have a peer or are inside a request.
json_object *sites_json(const struct profile *profile);
// Sets "site", "peer" and "peer_name". Accepts NULL.
void site_set_keys(json_object *object, const struct site *site);

// The waits that hold more or fewer threads than before, which shares alone would hide.
json_object *sites_changes_json(const struct profile *before, const struct profile *after);
