// Nothing lists a process's Lua states, or says which thread runs which. But a state that is
// running is in a protected call, which keeps its address on the thread's stack, and the state
// points back there at its jump buffer. From the outermost, each coroutine is an argument of the
// call that resumed it.
#include "common/hash.h"
#include "daemon/runtimes/lua/lua.h"
#include "daemon/runtimes/lua/protos.h"
#include <sys/param.h>

enum {
	MOST_COROUTINES = 64, // Inside one another.
	SEARCHED_BYTES = 256 << 10,
	STACK_REACH = 256 << 10, // How far a jump buffer may be from where SP last was.
	BYTES_PER_INSTRUCTION = 4,
};

struct reader {
	struct lua *lua;
	const struct lua_layout *layout;
	struct host *host;
	struct remote *remote;
};

// A call in a state. `proto.address` is 0 if the function is in C.
struct call {
	uint64_t address, slot; // Of its record, and of the function on Lua's stack.
	uint64_t previous; // Or 0.
	unsigned flags;
	struct proto proto;
	int64_t index; // Of the instruction.
};

static unsigned tag_at(const struct reader *reader, uint64_t address)
{
	return remote_uint(reader->remote, address + OBJECT_TAG, 1) & TAG_VARIANT;
}

static bool is_running(const struct reader *reader, uint64_t state)
{
	const struct lua_thread *thread = reader->host->thread;
	if (!state || state % 8 || tag_at(reader, state) != TAG_THREAD)
		return false;
	uint64_t jump = remote_word(reader->remote, state + reader->layout->state.error_jump);
	return !remote_uint(reader->remote, state + reader->layout->state.status, 1) &&
	       jump - (thread->sp - STACK_REACH) < 2 * (uint64_t)STACK_REACH;
}

static uint64_t search_stack(const struct reader *reader, const struct capture *capture)
{
	const struct range *stack = &capture->ranges[0];
	uint64_t word;
	for (size_t at = MIN(stack->size, SEARCHED_BYTES) / 8; at--;)
		if (capture_word(capture, stack->start + 8 * at, &word) && word > REMOTE_PAGE &&
		    !(word >> 48) && word - stack->start >= stack->size &&
		    !space_find(reader->host->space, word) && is_running(reader, word))
			return word;
	return 0;
}

// False if the record is not what it should be.
static bool read_call(const struct reader *reader, uint64_t state, uint64_t address, bool is_top,
		      struct call *out)
{
	const struct lua_layout *layout = reader->layout;
	struct remote *remote = reader->remote;
	*out = (struct call){ address, remote_word(remote, address + layout->call.function),
			      .flags = remote_uint(remote, address + layout->call.flags, 1) };
	if (!layout->call.size)
		out->previous = remote_word(remote, address + layout->call.previous);
	else if (address > remote_word(remote, state + layout->state.first_call))
		out->previous = address - layout->call.size;
	uint64_t closure = remote_word(remote, out->slot);
	unsigned tag = tag_at(reader, out->slot);
	if (!out->previous) // The base, which calls nothing.
		return !remote->failed;
	if (tag != TAG_FUNCTION ||
	    (layout->minor == 1 && remote_uint(remote, closure + CLOSURE_IS_C, 1)))
		return (tag & TAG_TYPE) == TAG_FUNCTION;
	if (!proto_read(layout, remote, remote_word(remote, closure + layout->closure.proto),
			&out->proto))
		return false;
	uint64_t pc = remote_word(remote, is_top && layout->state.pc ? state + layout->state.pc
								     : address + layout->call.pc);
	uint64_t next = (pc - out->proto.code) / BYTES_PER_INSTRUCTION;
	// A call that is only beginning or ending has the PC of another.
	out->index = next && next <= (uint64_t)out->proto.count ? (int64_t)next - 1 : 0;
	return is_top || next <= (uint64_t)out->proto.count;
}

// coroutine.resume() has it for an argument, and a function from coroutine.wrap() for an upvalue.
static uint64_t find_resumed(const struct reader *reader, uint64_t state)
{
	struct call top;
	uint64_t address = remote_word(reader->remote, state + reader->layout->state.call);
	if (!read_call(reader, state, address, true, &top) || top.proto.address || !top.previous)
		return 0;
	uint64_t upvalue =
		remote_word(reader->remote, top.slot) + reader->layout->closure.first_upvalue;
	const uint64_t values[] = { upvalue, top.slot + VALUE_SIZE };
	for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
		uint64_t inner = remote_word(reader->remote, values[i]);
		// Its jump buffer is further in, so this is not a state that resumed ours.
		size_t jump = reader->layout->state.error_jump;
		if (tag_at(reader, values[i]) == TAG_THREAD && is_running(reader, inner) &&
		    remote_word(reader->remote, inner + jump) <
			    remote_word(reader->remote, state + jump))
			return inner;
	}
	return 0;
}

// 5.1 and 5.4 keep the PC in a register, and save it only where an error could be raised.
static int64_t index_in_registers(const struct reader *reader, const struct call *call)
{
	const struct capture *capture = reader->host->capture;
	bool keeps_it = reader->layout->minor == 1 || reader->layout->minor >= 4;
	for (unsigned i = 0; capture && keeps_it && i < REGISTER_COUNT; i++) {
		uint64_t offset =
			capture->registers.value[i] - call->proto.code - BYTES_PER_INSTRUCTION;
		if ((REGISTERS_CALLEE_SAVED >> i & 1) && registers_have(&capture->registers, i) &&
		    offset % BYTES_PER_INSTRUCTION == 0 &&
		    offset / BYTES_PER_INSTRUCTION < (uint64_t)call->proto.count)
			return (int64_t)(offset / BYTES_PER_INSTRUCTION);
	}
	return call->index;
}

// NULL if something could not be read.
static struct label *label_call(const struct reader *reader, const struct call *call, int64_t index,
				const struct call *caller)
{
	const struct proto *proto = &call->proto;
	bool is_named = caller->proto.address && !(call->flags & reader->layout->call.tail);
	uint64_t source =
		remote_word(reader->remote, proto->address + reader->layout->proto.source);
	uint64_t key = HASH(proto->address, proto->code, proto->count, source, index,
			    is_named ? caller->proto.code + caller->index : 0);
	struct label *known = labels_find(&reader->lua->labels, key, reader->host->now_us);
	if (known)
		return known;
	AUTO(free) char *name = is_named ? proto_callee_name(&caller->proto, caller->index) : NULL;
	AUTO(free) char *file = proto_file(proto);
	int first_line = proto_first_line(proto), line = proto_line(proto, index);
	if (reader->remote->failed)
		return NULL;
	if (!name)
		name = first_line ? xasprintf("(function at %d)", first_line)
				  : xstrdup("(main chunk)");
	return labels_add(&reader->lua->labels, key, label_new(name, file, line));
}

// Its first registers: the variables, and then what it is in the middle of computing.
static void read_values(const struct reader *reader, const struct call *call, struct chain *chain)
{
	uint64_t top =
		remote_word(reader->remote, call->address + reader->layout->call.function + 8);
	uint64_t base = reader->layout->minor == 1 ? remote_word(reader->remote, call->address)
						   : call->slot + VALUE_SIZE;
	for (size_t i = 0; i < CHAIN_INTEGERS && base + i * VALUE_SIZE < top; i++) {
		uint64_t value = remote_word(reader->remote, base + i * VALUE_SIZE);
		unsigned tag = tag_at(reader, base + i * VALUE_SIZE);
		chain->values_hash = hash_word(chain->values_hash, value);
		double real;
		memcpy(&real, &value, sizeof real);
		bool is_integer = tag && tag == reader->layout->integer_tag;
		if (is_integer || ((tag & TAG_TYPE) == TAG_NUMBER && real > -1e18 && real < 1e18)) {
			chain->integers[i] = is_integer ? (int64_t)value : (int64_t)real;
			chain->is_integer |= 1U << i;
		}
	}
	chain->values_hash |= 1;
}

static bool read_state(const struct reader *reader, uint64_t state, struct chain *out)
{
	const struct lua_layout *layout = reader->layout;
	struct call call, caller;
	if (!read_call(reader, state, remote_word(reader->remote, state + layout->state.call), true,
		       &call))
		return false;
	for (size_t left = out->skim ? CHAIN_SKIMMED : CHAIN_LONGEST; call.previous;
	     call = caller) {
		out->cut = !left-- || out->calls.count >= CHAIN_LONGEST;
		if (out->cut)
			return true;
		if (!read_call(reader, state, call.previous, false, &caller))
			return false;
		if (!call.proto.address || out->skim)
			continue;
		bool is_innermost = !out->calls.count;
		struct label *label = label_call(
			reader, &call,
			is_innermost ? index_in_registers(reader, &call) : call.index, &caller);
		if (!label)
			return false;
		if (is_innermost)
			read_values(reader, &call, out);
		bool is_entry = !caller.proto.address || (call.flags & layout->call.fresh) ||
				(~call.flags & layout->call.reentered);
		PUSH(&out->calls,
		     { label, call.address, call.proto.address, call.index, is_entry });
	}
	return true;
}

bool lua_read_calls(void *self, struct host *host, struct chain *out)
{
	struct lua *lua = self;
	struct lua_thread *thread = host->thread;
	struct reader reader = { lua, lua->layout, host, host->remote };
	if (host->capture)
		thread->sp = host->capture->registers.value[REGISTER_SP];
	if (!is_running(&reader, thread->state)) {
		if (!host->capture || !out->search)
			return true;
		thread->state = search_stack(&reader, host->capture);
		remote_forget(host->remote);
	}
	uint64_t states[MOST_COROUTINES];
	size_t count = 0;
	for (uint64_t state = thread->state; state && count < MOST_COROUTINES;
	     state = find_resumed(&reader, state))
		states[count++] = state;
	host->remote->failed = false; // Any value may have been tried for a coroutine.
	while (count-- && !out->cut)
		if (!read_state(&reader, states[count], out))
			return false;
	return true;
}
