#include "daemon/runtimes/lua/layout.h"

enum {
	NO_OP = 255
};

// clang-format off
#define LUA_5_4(marker, jump_buffer) \
	{ 4, marker, \
	  .state = { .status = 10, .call = 32, .error_jump = jump_buffer }, \
	  .call = { .function = 0, .previous = 16, .pc = 32, .flags = 62, .fresh = 4, .tail = 32 }, \
	  .closure = { 24, 32 }, \
	  .proto = { 10, .constants = 56, .code = 64, .code_count = 24, .source = 112, \
		     .first_line = 44, .lines = 88, .anchors = 96, .anchor_count = 40, \
		     .locals = 104, .local_count = 36, .upvalues = 80, .upvalue_size = 16 }, \
	  .op = { 0, 9, NO_OP, 11, 14, 20, 56, 68, 82, 82 }, \
	  .integer_tag = 0x03 }

const struct lua_layout lua_layouts[] = {
	LUA_5_4("lua_closeslot", 88),
	LUA_5_4("lua_newuserdatauv", 80),
	{ 3, "lua_rotate",
	  .state = { .status = 12, .call = 32, .error_jump = 88 },
	  .call = { .function = 0, .previous = 16, .pc = 40, .flags = 66, .fresh = 8, .tail = 32 },
	  .closure = { 24, 32 },
	  .proto = { 9, .constants = 48, .code = 56, .code_count = 24, .source = 104,
		     .first_line = 40, .lines = 72,
		     .locals = 80, .local_count = 36, .upvalues = 88, .upvalue_size = 16 },
	  .op = { 0, 5, NO_OP, 6, 7, 12, 30, 36, 31, 33 },
	  .integer_tag = 0x13 },
	{ 2, "lua_callk",
	  .state = { .status = 10, .call = 32, .error_jump = 112 },
	  .call = { .function = 0, .previous = 16, .pc = 56, .flags = 34, .reentered = 4, .tail = 64 },
	  .closure = { 24, 32 },
	  .proto = { 9, .constants = 16, .code = 24, .code_count = 88, .source = 72,
		     .first_line = 104, .lines = 40,
		     .locals = 48, .local_count = 100, .upvalues = 56, .upvalue_size = 16 },
	  .op = { 0, 5, NO_OP, 6, 7, 12, 23, 29, 24, 26 } },
	// What stands in the place of its flags counts tail calls.
	{ 1, "lua_cpcall",
	  .state = { .status = 10, .call = 40, .error_jump = 168, .pc = 48, .first_call = 80 },
	  .call = { .function = 8, .pc = 24, .flags = 36, .size = 40, .tail = 0xff },
	  .closure = { 32, 40 },
	  .proto = { 9, .constants = 16, .code = 24, .code_count = 80, .source = 64,
		     .first_line = 96, .lines = 40,
		     .locals = 48, .local_count = 92, .upvalues = 56, .upvalue_size = 8 },
	  .op = { 0, 4, 5, NO_OP, 6, 11, 22, 28, 23, 25 } },
	{ 0 },
};
// clang-format on
