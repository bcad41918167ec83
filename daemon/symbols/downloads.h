// Debug files from debuginfod servers, fetched in the background by debuginfod-find(1).
#pragma once
#include "common/macros.h"

struct downloads *downloads_new(void);
void downloads_free(struct downloads *downloads); // Ends those under way. Accepts NULL.

// Starts the download the first time; each is tried once. Returns false while it is under way, and
// then sets *path if it succeeded. Does not block.
bool downloads_get(struct downloads *downloads, const char *build_id, const char **path);
