#include "daemon/runtimes/lua/protos.h"
#include "common/alloc.h"
#include <sys/param.h>

enum {
	LONGEST_NAME = 1024,
	LOOK_BACK = 256, // Instructions between loading a function and calling it.
	JUMPS_BACK = 32,
	IS_CONSTANT = 256, // In an operand, before 5.4.
};

static uint64_t field(const struct proto *proto, size_t offset)
{
	return remote_word(proto->remote, proto->address + offset);
}

static int32_t int_at(const struct proto *proto, uint64_t address)
{
	return (int32_t)remote_uint(proto->remote, address, sizeof(int32_t));
}

static char *text_of(const struct proto *proto, uint64_t string)
{
	bool is_string = string && (remote_uint(proto->remote, string + OBJECT_TAG, 1) &
				    TAG_TYPE) == TAG_STRING;
	return is_string ? remote_text(proto->remote, string + STRING_DATA, LONGEST_NAME) : NULL;
}

bool proto_read(const struct lua_layout *layout, struct remote *remote, uint64_t address,
		struct proto *out)
{
	*out = (struct proto){ layout, remote, address };
	out->code = field(out, layout->proto.code);
	out->count = int_at(out, address + layout->proto.code_count);
	return remote_uint(remote, address + OBJECT_TAG, 1) == layout->proto.tag && out->count > 0;
}

int proto_first_line(const struct proto *proto)
{
	return int_at(proto, proto->address + proto->layout->proto.first_line);
}

int proto_line(const struct proto *proto, int64_t index)
{
	const struct lua_layout *layout = proto->layout;
	uint64_t lines = field(proto, layout->proto.lines);
	if (!lines || !layout->proto.anchors)
		return lines ? MAX(int_at(proto, lines + 4 * index), 0) : 0;
	// An anchor is an instruction and its line. Those between have a byte for the difference.
	uint64_t anchor = field(proto, layout->proto.anchors);
	int64_t line = proto_first_line(proto), at = -1;
	for (int left = int_at(proto, proto->address + layout->proto.anchor_count);
	     left > 0 && int_at(proto, anchor) <= index && !proto->remote->failed;
	     left--, anchor += 8) {
		at = int_at(proto, anchor);
		line = int_at(proto, anchor + 4);
	}
	while (at++ < index && !proto->remote->failed)
		line += (int8_t)remote_uint(proto->remote, lines + at, 1);
	return line > 0 && line <= INT32_MAX ? (int)line : 0;
}

// A chunk that was loaded from a string has that very string for its source.
char *proto_file(const struct proto *proto)
{
	AUTO(free) char *source = text_of(proto, field(proto, proto->layout->proto.source));
	return xstrdup(source && (*source == '@' || *source == '=') ? source + 1 : "[string]");
}

struct operation {
	unsigned op, a, b, c, bx;
	int64_t jump;
	bool c_is_constant;
};

static struct operation decode(const struct proto *proto, int64_t index)
{
	uint32_t word = (uint32_t)int_at(proto, proto->code + 4 * index);
	if (proto->layout->minor >= 4) {
		unsigned op = word & 0x7f;
		return (struct operation){ op,
					   word >> 7 & 0xff,
					   word >> 16 & 0xff,
					   word >> 24,
					   .jump = (int64_t)(word >> 7) - 0xffffff,
					   .c_is_constant = op != proto->layout->op.method ||
							    (word >> 15 & 1) };
	}
	unsigned c = word >> 14 & 0x1ff;
	return (struct operation){ word & 0x3f,     word >> 6 & 0xff,
				   word >> 23,      c % IS_CONSTANT,
				   word >> 14,      (int64_t)(word >> 14) - 0x1ffff,
				   c >= IS_CONSTANT };
}

static char *constant_text(const struct proto *proto, uint64_t number)
{
	uint64_t value = field(proto, proto->layout->proto.constants) + number * VALUE_SIZE;
	bool is_string =
		(remote_uint(proto->remote, value + OBJECT_TAG, 1) & TAG_TYPE) == TAG_STRING;
	return is_string ? text_of(proto, remote_word(proto->remote, value)) : NULL;
}

// Registers are given to the variables that are alive, in order.
static char *local_name(const struct proto *proto, unsigned number, int64_t index)
{
	uint64_t local = field(proto, proto->layout->proto.locals);
	for (int left = int_at(proto, proto->address + proto->layout->proto.local_count);
	     left > 0 && !proto->remote->failed; left--, local += LOCAL_SIZE)
		if (int_at(proto, local + 8) <= index && index < int_at(proto, local + 12) &&
		    !number--)
			return text_of(proto, remote_word(proto->remote, local));
	return NULL;
}

// The instruction that put the function in its register, or -1 if that depends on a condition.
static int64_t find_load(const struct proto *proto, int64_t call)
{
	const struct lua_layout *layout = proto->layout;
	unsigned wanted = decode(proto, call).a;
	int64_t load = -1;
	for (int64_t at = call - 1; load < 0 && at >= MAX(call - LOOK_BACK, 0); at--) {
		struct operation it = decode(proto, at);
		bool is_plain = it.op >= layout->op.first_plain && it.op <= layout->op.last_plain;
		if (it.a == wanted && it.op != layout->op.jump && !is_plain)
			load = at;
	}
	for (int64_t at = load - 1; at >= MAX(load - JUMPS_BACK, 0); at--) {
		struct operation it = decode(proto, at);
		if (it.op == layout->op.jump && at + 1 + it.jump > load && at + 1 + it.jump <= call)
			return -1;
	}
	return load;
}

char *proto_callee_name(const struct proto *proto, int64_t index)
{
	const struct lua_layout *layout = proto->layout;
	int64_t load = decode(proto, index).op == layout->op.call ? find_load(proto, index) : -1;
	if (load < 0)
		return NULL;
	struct operation it = decode(proto, load);
	uint64_t upvalues = field(proto, layout->proto.upvalues);
	if (it.op == layout->op.move)
		return local_name(proto, it.b, load);
	if (it.op == layout->op.upvalue && upvalues)
		return text_of(proto, remote_word(proto->remote,
						  upvalues + it.b * layout->proto.upvalue_size));
	if (it.op == layout->op.global)
		return constant_text(proto, it.bx);
	bool is_field = it.op == layout->op.upvalue_field || it.op == layout->op.field ||
			it.op == layout->op.method;
	return is_field && it.c_is_constant ? constant_text(proto, it.c) : NULL;
}
