// Where Julia keeps the debug information of the code that it has compiled.
#pragma once
#include "daemon/runtimes/jit/loaded.h"

// Whether `registry` is the address of a JITDebugInfoRegistry, which may be empty.
bool julia_registry_is_valid(struct remote *remote, uint64_t registry);
// The section that has the code at `address`. It has yet to be checked against its object.
bool julia_registry_find(struct remote *remote, uint64_t registry, uint64_t address,
			 struct jit_section *out);
