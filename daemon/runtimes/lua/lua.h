// One process's Lua.
#pragma once
#include "daemon/runtimes/labels.h"
#include "daemon/runtimes/lua/layout.h"
#include "daemon/runtimes/provider.h"

struct lua {
	const struct lua_layout *layout;
	struct pc_range evaluator;
	struct pc_range own; // The interpreter's code, which may be amid that of a program.
	struct labels labels;
};

struct lua_thread {
	uint64_t state; // The outermost that it runs, or 0.
	uint64_t sp; // As of its last capture.
};

// The provider's `calls`.
bool lua_read_calls(void *self, struct host *host, struct chain *out);
