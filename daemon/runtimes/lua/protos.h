// What a compiled Lua function says about its own instructions.
#pragma once
#include "daemon/runtimes/lua/layout.h"
#include "daemon/runtimes/remote.h"

struct proto {
	const struct lua_layout *layout;
	struct remote *remote;
	uint64_t address, code;
	int64_t count; // Of instructions.
};

// False if there is no such function at `address`.
bool proto_read(const struct lua_layout *layout, struct remote *remote, uint64_t address,
		struct proto *out);
int proto_first_line(const struct proto *proto); // 0 for a file's main chunk.
int proto_line(const struct proto *proto, int64_t index); // 0 if it was stripped.
char *proto_file(const struct proto *proto);
// A function has no name of its own. This is the one by which instruction `index` calls it, as in
// Lua's own tracebacks; or NULL.
char *proto_callee_name(const struct proto *proto, int64_t index);
