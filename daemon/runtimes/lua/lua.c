// Lua 5.1 to 5.4, as a program or inside one. The function that evaluates has no symbol in a
// stripped build, but it is by far the largest that lua_call() leads to.
#include "daemon/runtimes/lua/lua.h"
#include "daemon/arch/instructions.h"
#include "daemon/runtimes/exports.h"
#include "daemon/unwind/code.h"
#include <string.h>
#include <sys/param.h>

enum {
	CALL_DEPTH = 3,
	MOST_VISITED = 256,
	SMALLEST_EVALUATOR = 3000,
	LARGEST_LIBRARY = 512 << 10,
};

// `address` and the result are the module's own.
static void find_largest(struct code *code, uint64_t address, int depth, int *budget,
			 struct pc_range *best)
{
	struct pc_range function;
	if (--*budget < 0 || !code_function(code, address, &function.start, &function.end) ||
	    function.start != address)
		return;
	size_t size = function.end - function.start;
	if (size > best->end - best->start)
		*best = function;
	AUTO(free) uint8_t *bytes = NULL;
	if (depth && size < SMALLEST_EVALUATOR)
		bytes = code_read_function(code, function.end - 1, &size);
	for (size_t at = 0, length = 1; bytes && length && at < size; at += length) {
		struct instruction it = instructions_decode(bytes + at, size - at, address + at);
		length = it.length;
		if ((it.flow == FLOW_CALL || it.flow == FLOW_JUMP) && it.target - address >= size)
			find_largest(code, it.target, depth - 1, budget, best);
	}
}

// A linker keeps a library's objects together.
static struct pc_range find_own_code(const struct mapping *binary, struct pc_range evaluator)
{
	static const char *const landmarks[] = {
		"lua_checkstack", "lua_yield",     "lua_yieldk",    "lua_newstate",
		"luaL_newstate",  "luaopen_base",  "luaopen_debug", "luaopen_math",
		"luaopen_string", "luaopen_table", "luaopen_io",    "luaopen_os"
	};
	if (strstr(basename(binary->path), "lua"))
		return (struct pc_range){ binary->start, binary->end };
	struct pc_range own = evaluator;
	for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++) {
		struct export found = exports_find(binary, landmarks[i]);
		if (found.address)
			own = (struct pc_range){ MIN(own.start, found.address),
						 MAX(own.end, found.address + found.size) };
	}
	return own.end - own.start <= LARGEST_LIBRARY ? own : evaluator;
}

static void *detect(struct host *host)
{
	const struct mapping *binary = host_find_exporter(host, "*lua*", "lua_newstate");
	if (!binary)
		return NULL;
	const struct lua_layout *layout = lua_layouts;
	while (layout->minor && !exports_find(binary, layout->symbol).address)
		layout++;
	// 5.5 added the second of these.
	bool is_known = layout->minor && !exports_find(binary, "luaJIT_setmode").address &&
			!exports_find(binary, "lua_pushexternalstring").address;
	struct pc_range evaluator = { 0 };
	uint64_t call = exports_find(binary, layout->minor > 1 ? "lua_callk" : "lua_call").address;
	if (is_known && call)
		find_largest(binary->module->code, call - binary->bias, CALL_DEPTH,
			     &(int){ MOST_VISITED }, &evaluator);
	if (evaluator.end - evaluator.start < SMALLEST_EVALUATOR) {
		host_notice(host, "This Lua shows only native frames. pmp reads Lua 5.1 to 5.4, "
				  "and not LuaJIT.");
		return NULL;
	}
	struct lua *lua = NEW(struct lua);
	lua->layout = layout;
	lua->evaluator =
		(struct pc_range){ evaluator.start + binary->bias, evaluator.end + binary->bias };
	lua->own = find_own_code(binary, lua->evaluator);
	return lua;
}

static void close_lua(void *self)
{
	struct lua *lua = self;
	labels_clear(&lua->labels);
	free(self);
}

static enum role role(void *self, const struct frame *frame)
{
	const struct lua *lua = self;
	if (pc_range_has(lua->evaluator, frame))
		return ROLE_EVALUATOR;
	return pc_range_has(lua->own, frame) ? ROLE_INTERNAL : ROLE_FOREIGN;
}

const struct provider lua_provider = {
	.detect = detect,
	.close = close_lua,
	.thread_size = sizeof(struct lua_thread),
	.module = "[lua]",
	.role = role,
	.calls = lua_read_calls,
};
