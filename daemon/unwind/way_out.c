// Every path through compiled code leaves the stack as it found it, so any one that reaches a
// return will do. A path is dropped as soon as it does something to SP that cannot be followed.
#include "daemon/unwind/way_out.h"
#include "daemon/arch/instructions.h"
#include <sys/param.h>

enum {
	CALL_ALIGNMENT = 16,
	MOST_INSTRUCTIONS = 4096,
	MOST_BRANCHES = 128,
	LARGEST_FRAME = 1 << 30,
	WINDOW_BYTES = 512,
};

// Offsets count up from SP as it was at the start.
struct path {
	uint64_t pc;
	int64_t sp, highest_sp; // Words below the highest were written along this path.
	int64_t sp_at_call;
	bool has_called;
	uint64_t saved, restored; // A bit for each register. One that it saves, it still has.
	int32_t restored_from[REGISTER_COUNT];
};

struct search {
	code_reader *read;
	const void *code;
	uint8_t window[WINDOW_BYTES]; // Each read is a system call.
	uint64_t window_start;
	size_t window_size;
	long instructions;
	struct decoder decoder;
	struct path pending[MOST_BRANCHES]; // Never removed: they also mark where we have been.
	size_t count;
};

static struct instruction fetch(struct search *search, uint64_t pc)
{
	uint64_t offset = pc - search->window_start;
	if (offset >= search->window_size ||
	    search->window_size - offset < ARCH_LONGEST_INSTRUCTION) {
		offset = 0;
		search->window_start = pc;
		search->window_size = WINDOW_BYTES;
		while (search->window_size &&
		       !search->read(search->code, pc, search->window, search->window_size))
			search->window_size /= 2;
	}
	return instructions_decode_next(&search->decoder, search->window + offset,
					search->window_size - offset, pc);
}

static void branch(struct search *search, struct path path, uint64_t target)
{
	path.pc = target;
	for (size_t i = 0; i < search->count; i++)
		if (search->pending[i].pc == target)
			return;
	if (target && search->count < MOST_BRANCHES)
		search->pending[search->count++] = path;
}

// Whether the path reaches a return.
static bool follow(struct search *search, struct path *path)
{
	search->decoder = (struct decoder){ 0 };
	while (search->instructions < MOST_INSTRUCTIONS && labs(path->sp) < LARGEST_FRAME) {
		struct instruction next = fetch(search, path->pc);
		search->instructions++;
		path->pc += next.length;
		// A tail call through the GOT is as good as a return.
		if (next.flow == FLOW_RETURN || (next.flow == FLOW_JUMP && next.slot))
			return true;
		if (next.flow == FLOW_JUMP || next.flow == FLOW_BRANCH)
			branch(search, *path, next.target);
		if (!next.length || next.flow == FLOW_JUMP || next.flow == FLOW_TRAP ||
		    next.sp_effect != SP_ADDS)
			return false;
		if (next.flow == FLOW_CALL) {
			path->has_called = true;
			path->sp_at_call = path->sp;
		}
		for (unsigned i = 0; i < next.saves.count && !path->has_called; i++)
			path->saved |= UINT64_C(1) << next.saves.registers[i];
		int64_t from = path->sp + next.restores.offset;
		for (unsigned i = 0; i < next.restores.count; i++, from += sizeof(uint64_t))
			if (from >= path->highest_sp && from < LARGEST_FRAME &&
			    !(path->saved >> next.restores.registers[i] & 1)) {
				path->restored |= UINT64_C(1) << next.restores.registers[i];
				path->restored_from[next.restores.registers[i]] = (int32_t)from;
			}
		path->sp += next.sp_change;
		path->highest_sp = MAX(path->highest_sp, path->sp);
	}
	return false;
}

bool way_out_find(code_reader *read, const void *code, uint64_t pc, bool after_call,
		  struct rule *out)
{
	struct search search = { read, code, .count = 1 };
	search.pending[0] = (struct path){ .pc = pc, .has_called = after_call };
	for (size_t next = 0; next < search.count; next++) {
		struct path path = search.pending[next];
		if (!follow(&search, &path) || path.sp < path.highest_sp)
			continue;
		// A call that does not return is followed by some other function. That one returns
		// with SP as it was at the call, which the ABI's alignment rules out for a real
		// return. Nor does it restore the link register that the call overwrote.
		struct rule rule = rule_at_entry((uint32_t)path.sp);
		if (path.has_called && (rule.cfa_offset - path.sp_at_call) % CALL_ALIGNMENT)
			continue;
		if (ARCH_HAS_LINK && path.has_called &&
		    !((path.saved | path.restored) >> REGISTER_LINK & 1))
			continue;
		for (unsigned i = 0; i < REGISTER_COUNT; i++)
			if (path.restored >> i & 1)
				rule_set(&rule, i == REGISTER_LINK ? REGISTER_PC : i, RULE_SAVED,
					 path.restored_from[i] - rule.cfa_offset);
		*out = rule;
		return true;
	}
	return false;
}

bool way_out_is_exit(code_reader *read, const void *code, uint64_t return_address)
{
	uint8_t bytes[2 * IDIOM_BYTES];
	if (!read(code, return_address - IDIOM_BYTES, bytes, sizeof bytes))
		return false;
	struct call_instruction call = instructions_call_before(bytes, return_address);
	if (call.length && instructions_end_entry_point(bytes + IDIOM_BYTES))
		return true;
	uint64_t taker = instructions_pass_result_to(bytes + IDIOM_BYTES, return_address);
	struct rule unused;
	return call.length && !call.target && taker &&
	       !way_out_find(read, code, taker, false, &unused);
}
