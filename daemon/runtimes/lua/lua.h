// One process's Lua.
#pragma once
#include "common/map.h"
#include "daemon/runtimes/lua/layout.h"
#include "daemon/runtimes/provider.h"

struct lua {
	const struct lua_layout *layout;
	struct pc_range evaluator;
	struct pc_range own; // The interpreter's code, which may be amid that of a program.
	struct map labels; // By a hash of all that they were made from.
	int64_t labels_us; // When they were last forgotten.
};

struct lua_thread {
	uint64_t state; // The outermost that it runs, or 0.
	uint64_t sp; // As of its last capture.
};

// The provider's `calls`.
bool lua_read_calls(void *self, struct host *host, struct chain *out);
void lua_forget_labels(struct lua *lua);
