#include "daemon/runtimes/provider.h"

extern const struct provider go_provider, python_provider, julia_provider, v8_provider,
	hotspot_provider, gdb_jit_provider, jitdump_provider, perf_map_provider;

// They are asked in this order, so the most informative come first.
const struct provider *const providers[] = {
	&go_provider,      &python_provider,  &julia_provider,    &v8_provider, &hotspot_provider,
	&gdb_jit_provider, &jitdump_provider, &perf_map_provider, NULL,
};
