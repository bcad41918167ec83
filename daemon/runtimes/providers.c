#include "daemon/runtimes/provider.h"

// They are asked in this order. So of interpreters, the one that is embedded in others comes
// first; and of the rest, the most informative.
#define PROVIDERS(X)                                                                               \
	X(go)                                                                                      \
	X(lua)                                                                                     \
	X(python)                                                                                  \
	X(ruby)                                                                                    \
	X(php)                                                                                     \
	X(perl)                                                                                    \
	X(bash)                                                                                    \
	X(julia)                                                                                   \
	X(v8)                                                                                      \
	X(hotspot)                                                                                 \
	X(gdb_jit)                                                                                 \
	X(jitdump)                                                                                 \
	X(perf_map)

#define DECLARE(name) extern const struct provider name##_provider;
#define LIST(name) &name##_provider,
PROVIDERS(DECLARE)
const struct provider *const providers[] = { PROVIDERS(LIST) NULL };
