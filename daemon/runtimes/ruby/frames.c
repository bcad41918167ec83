#include "daemon/runtimes/ruby/frames.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/text.h"
#include <sys/param.h>

enum {
	FRAME_IS_ON_HEAP = 0x4,
	FRAME_IS_ENTRY = 0x20,
	FRAME_IS_C = 0x80,
	FRAME_KIND_MASK = 0x7fff0001,
	FRAME_C_METHOD = 0x55550001,
	FRAME_RESCUE = 0x78880001,
	FRAME_DUMMY = 0x79990001,

	CALLS_WITH_VALUES = 2,
	// Code is seldom freed under a caller, and checking it all would be costly.
	CALLS_ALWAYS_CHECKED = 6,
};

// Frames lie side by side, from the innermost up to the end of the stack.
struct frame_span {
	uint64_t start, end;
};

struct reading {
	struct ruby *ruby;
	struct chain *chain;
	int64_t now_us;
	bool after_rescue, hides_values;
	// The innermost few Ruby frames, whose variables are read once it is known which count.
	struct {
		size_t call;
		uint64_t scope;
		uint32_t argument_count, local_counts[RUBY_SCOPES];
	} inner[CALLS_ALWAYS_CHECKED];
	size_t inner_count;
};

static bool find_frames(struct ruby_heap *heap, uint64_t context, struct frame_span *out)
{
	uint64_t stack = remote_word(heap->remote, context + CONTEXT_STACK);
	out->start = remote_word(heap->remote, context + CONTEXT_FRAME);
	out->end = stack + 8 * remote_word(heap->remote, context + CONTEXT_STACK_WORDS);
	return !heap->remote->failed && stack <= out->start && out->start <= out->end &&
	       (out->end - out->start) % heap->layout->frame_size == 0;
}

// Bytecode is threaded: each instruction is the address of the code that runs it.
uint64_t ruby_find_evaluator(struct ruby *ruby, uint64_t context)
{
	struct ruby_heap *heap = &ruby->heap;
	struct frame_span span;
	if (!find_frames(heap, context, &span))
		return 0;
	for (uint64_t at = span.start; at < span.end && !heap->remote->failed;
	     at += heap->layout->frame_size) {
		uint64_t iseq = remote_word(heap->remote, at + offsetof(struct ruby_frame, iseq));
		if (!ruby_is_memo(heap, iseq, MEMO_ISEQ))
			continue;
		uint64_t body = remote_word(heap->remote, iseq + ISEQ_BODY);
		uint64_t code = body ? remote_word(heap->remote, body + BODY_CODE) : 0;
		if (code)
			return remote_word(heap->remote, code);
	}
	return 0;
}

// Reads the first few of a scope's `total` variables, and returns how many.
static size_t read_locals(struct remote *remote, uint64_t scope, size_t total,
			  uint64_t locals[CHAIN_INTEGERS])
{
	size_t count = MIN(total, CHAIN_INTEGERS);
	remote_read(remote, scope - 8 * (total + 2), locals, count * sizeof *locals);
	return count;
}

uint64_t ruby_argument(struct ruby_heap *heap, const struct interpreted_call *call, size_t index)
{
	struct remote *remote = heap->remote;
	uint64_t body = remote_word(remote, call->code + ISEQ_BODY), locals[CHAIN_INTEGERS];
	uint64_t scope = remote_word(remote, call->address + offsetof(struct ruby_frame, scope));
	size_t total = remote_uint(remote, body + heap->layout->body.local_count, 4);
	return index < read_locals(remote, scope, total, locals) ? locals[index] : 0;
}

// Small integers and most floats are their own values, so no object is read. A block counts with
// the variables of the scopes around it.
static void read_values(struct reading *reading)
{
	struct remote *remote = reading->ruby->heap.remote;
	struct chain *chain = reading->chain;
	size_t own_calls = 0, integers = 0;
	for (size_t i = 0; i < reading->inner_count && own_calls < CALLS_WITH_VALUES; i++) {
		bool is_own = !chain->calls.items[reading->inner[i].call].is_inline;
		uint64_t scope = reading->inner[i].scope, locals[CHAIN_INTEGERS];
		for (size_t level = 0; scope && level < RUBY_SCOPES; level++) {
			size_t count = read_locals(remote, scope,
						   reading->inner[i].local_counts[level], locals);
			chain->values_hash =
				hash_bytes(chain->values_hash, locals, count * sizeof *locals) | 1;
			for (size_t j = level ? 0 : reading->inner[i].argument_count;
			     is_own && !own_calls && j < count && integers < CHAIN_INTEGERS; j++) {
				chain->is_integer |= (uint32_t)(locals[j] & 1) << integers;
				chain->integers[integers++] =
					locals[j] & 1 ? (int64_t)locals[j] >> 1 : 0;
			}
			scope = ruby_outer_scope(remote, scope);
		}
		own_calls += is_own;
	}
	remote->failed = false; // A scope that has just been freed costs no frame.
}

// YJIT may have the innermost call's variables only in registers. Outside its code they are
// someone else's, but then it has stored the variables.
static void add_registers(const struct host *host, struct chain *chain)
{
	if (!host->capture) {
		chain->values_hash = chain->is_integer = 0;
		return;
	}
	const uint64_t *registers = host->capture->registers.value;
	const struct mapping *code = space_find(host->space, registers[REGISTER_PC]);
	if (code && code->module->is_elf)
		return;
	static const uint8_t numbers[] = { YJIT_VARIABLE_REGISTERS };
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
		uint64_t value = registers[numbers[i]];
		size_t slot = CHAIN_INTEGERS - 1 - i;
		chain->values_hash = hash_word(chain->values_hash, value) | 1;
		chain->integers[slot] = (int64_t)value >> 1;
		chain->is_integer &= ~(1U << slot);
		chain->is_integer |= (uint32_t)(value & 1) << slot;
	}
}

static bool is_kernel_loop(const struct ruby_site *site)
{
	const char *name = site->label->function;
	return site->is_built_in && (text_equal(name, "loop") || text_equal(name, "Kernel#loop"));
}

static bool read_call(struct reading *reading, uint64_t address)
{
	struct ruby *ruby = reading->ruby;
	struct remote *remote = ruby->heap.remote;
	struct chain *chain = reading->chain;
	struct ruby_frame frame;
	remote_read(remote, address, &frame, sizeof frame);
	uint64_t flags = remote_word(remote, frame.scope), kind = flags & FRAME_KIND_MASK;
	if (remote->failed || !(flags & 1))
		return false;
	if (chain->skim || kind == FRAME_DUMMY || (flags & FRAME_IS_C && kind != FRAME_C_METHOD))
		return true;
	if (kind == FRAME_C_METHOD)
		frame.iseq = frame.pc = 0; // YJIT leaves what an earlier frame had there.
	struct interpreted_call *callee =
		chain->calls.count ? &chain->calls.items[chain->calls.count - 1] : NULL;
	// Where a `rescue` has the name of the code around it, it stands for that too.
	bool is_hidden = reading->after_rescue && ruby->heap.layout->class.path;
	reading->after_rescue = kind == FRAME_RESCUE;
	if (is_hidden) {
		callee->is_entry |= flags & FRAME_IS_ENTRY;
		return true;
	}

	int64_t trusted_us = chain->calls.count < CALLS_ALWAYS_CHECKED ? 0 : SECOND_US;
	const struct ruby_site *site = ruby_site_find(
		&ruby->sites, &ruby->heap, &frame, reading->now_us - trusted_us, reading->now_us);
	// YJIT stores no PC until it makes a call, and for some leaves not even then.
	bool is_compiled =
		frame.iseq && remote_word(remote, address + ruby->heap.layout->frame_size - 8);
	if (!site || (!site->is_valid_pc && callee && !is_compiled))
		return false;
	if (callee && is_kernel_loop(site))
		callee->is_inline = true;
	struct interpreted_call call = {
		.label = label_ref(site->label),
		.address = address,
		.code = frame.iseq ?: site->label->hash,
		.offset = (int64_t)(frame.pc ?: site->label->hash),
		.is_entry = frame.iseq && flags & FRAME_IS_ENTRY,
		.is_inline = site->is_built_in,
		.locals_hash = frame.self,
	};
	// Its blocks may change its other variables, and once it is on the heap so may any thread.
	if (site->argument_count && !(flags & FRAME_IS_ON_HEAP)) {
		uint64_t locals[CHAIN_INTEGERS];
		size_t count = read_locals(remote, frame.scope, site->local_counts[0], locals);
		call.locals_hash = hash_bytes(HASH(frame.self), locals,
					      MIN(count, site->argument_count) * sizeof *locals);
	}
	if (!callee && is_compiled && ruby->heap.layout->jit_hides_locals)
		reading->hides_values = true;
	if (frame.iseq && reading->inner_count < ARRAY_SIZE(reading->inner)) {
		__auto_type inner = &reading->inner[reading->inner_count++];
		inner->call = chain->calls.count;
		inner->scope = frame.scope;
		inner->argument_count = site->argument_count;
		memcpy(inner->local_counts, site->local_counts, sizeof inner->local_counts);
	}
	PUSH(&chain->calls, call);
	return true;
}

bool ruby_read_frames(struct ruby *ruby, const struct host *host, uint64_t context,
		      struct chain *chain)
{
	struct reading reading = { ruby, chain, host->now_us };
	struct frame_span span;
	if (!find_frames(&ruby->heap, context, &span))
		return false;
	for (size_t left = chain->skim ? CHAIN_SKIMMED : CHAIN_LONGEST;
	     span.start < span.end && left; left--, span.start += ruby->heap.layout->frame_size)
		if (!read_call(&reading, span.start))
			return false;
	chain->cut = span.start < span.end;
	read_values(&reading);
	if (reading.hides_values)
		add_registers(host, chain);
	return true;
}
