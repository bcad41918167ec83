// Finds where the C library makes the system calls that are worth a probe.
#pragma once
#include "daemon/capture/probes.h"

// Sets the results that a request's `library_sites` asks for.
void library_sites_find(const struct space *space, struct probe_results *out);
