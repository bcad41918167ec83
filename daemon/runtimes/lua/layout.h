// Where the reference implementation of Lua keeps things, by version: byte offsets on a 64-bit
// machine, from lstate.h, lobject.h and lopcodes.h. A field that a version lacks is 0.
#pragma once
#include "common/macros.h"

// These have never moved.
enum {
	OBJECT_TAG = 8, // Of a collected object. A value has its own there too.
	VALUE_SIZE = 16,
	STRING_DATA = 24,
	LOCAL_SIZE = 16, // A name, and the first and last instructions at which it is alive.
	CLOSURE_IS_C = 10, // Only in 5.1, whose tags have no variants.
	TAG_NUMBER = 3,
	TAG_STRING = 4,
	TAG_FUNCTION = 6,
	TAG_THREAD = 8,
	TAG_TYPE = 0x0f,
	TAG_VARIANT = 0x3f,
};

struct lua_layout {
	int minor;
	const char *symbol; // The first version to export it has this layout.
	struct {
		size_t status, call, error_jump;
		size_t pc, first_call; // In 5.1, whose calls are an array.
	} state;
	struct {
		size_t function, previous, pc, flags;
		size_t size; // In 5.1.
		unsigned fresh, reentered, tail; // Among the flags.
	} call;
	struct {
		size_t proto, first_upvalue; // Of one in Lua, and of one in C.
	} closure;
	struct {
		unsigned tag;
		size_t constants, code, code_count, source, first_line;
		size_t lines, anchors, anchor_count; // With anchors, lines are differences.
		size_t locals, local_count, upvalues, upvalue_size;
	} proto;
	struct {
		unsigned move, upvalue, global, upvalue_field, field, method, jump, call;
		unsigned first_plain, last_plain; // These and jumps have no register for their A.
	} op;
	unsigned integer_tag; // Or 0, if all numbers are doubles.
};

// Newest first, ending with one whose `minor` is 0.
extern const struct lua_layout lua_layouts[];
