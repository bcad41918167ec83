// The leaf's caller has saved its own return address, so one frame is missing between two that are
// known. It is some call that leads to the leaf, and whose frame, laid at SP, puts a return address
// where the stack has one, of a call that leads to that function in turn.
//
// Most often that outer call names the function, which gives the calls to try. If it goes through
// a pointer, as it does for main() and a thread's routine, all the code has to be searched.
//
// Frames of calls that have returned fit as well as live ones do, so every candidate is tried and
// only what all of the best have in common is believed.
#include "daemon/unwind/link.h"
#include "common/hash.h"
#include "daemon/unwind/callers.h"
#include "daemon/unwind/frame_pointer.h"
#include "daemon/unwind/outline.h"
#include "daemon/unwind/source_frame.h"

enum {
	WORD = 8,
	LONGEST_SEARCH = 1 << 20,
	LONGEST_WRAPPER = 64, // In instructions.
	CALLS_CHECKED = 16,
};

enum proof {
	PROOF_NONE,
	// The stack ends in doubt, but both calls are direct and there is no room for a stale
	// frame.
	PROOF_NEAREST,
	PROOF_POINTER, // The stack is whole, and one of the two calls goes through a pointer.
	PROOF_DIRECT,
};

struct candidate {
	enum proof proof;
	uint64_t link, function, slot, cfa;
};

struct search {
	struct walk *walk;
	uint64_t pc; // In the leaf.
	uint64_t sp, end; // Of the caller, and of the part of the stack that may be live.
	struct addresses tried; // Functions.
	struct candidate best;
	enum link_doubt doubt;
	bool is_contested; // The best do not even agree on the frames further out.
	uint64_t arguments_used; // A bit for each register that has ruled a call out.
	bool used_pointer;
};

static uint64_t hash_registers(const struct registers *registers, uint64_t mask)
{
	uint64_t hash = HASH(registers->known & mask);
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		if ((registers->known & mask) >> i & 1)
			hash = hash_word(hash, registers->value[i]);
	return hash;
}

// Carries a call's constants to the leaf's system call, if nothing branches on the way. Returns a
// bit for each register that would then differ from what the kernel shows.
static uint64_t find_mismatch(const struct search *search, struct decoder decoder, uint64_t at)
{
	const struct walk *walk = search->walk;
	uint8_t code[ARCH_LONGEST_INSTRUCTION];
	for (int i = 0; i < LONGEST_WRAPPER && space_read_code(walk->space, at, code, sizeof code);
	     i++) {
		struct registers before = decoder.constants;
		struct instruction next = instructions_decode_next(&decoder, code, sizeof code, at);
		at += next.length;
		if (next.flow == FLOW_SYSCALL && at == walk_last(walk)->pc) {
			uint64_t mismatch = 0;
			for (unsigned n = 0; n < REGISTER_COUNT; n++)
				if (registers_have(&before, n) &&
				    registers_have(&walk->registers, n) &&
				    before.value[n] != walk->registers.value[n])
					mismatch |= UINT64_C(1) << n;
			return mismatch;
		}
		if (next.flow == FLOW_JUMP)
			at = outline_destination(walk->space, next.target, next.slot);
		else if (next.flow != FLOW_NEXT)
			break;
		for (unsigned n = 0; n < next.restores.count; n++)
			decoder.constants.known &= ~(UINT64_C(1) << next.restores.registers[n]);
	}
	return 0;
}

// A function's code, to be decoded from its start with only what holds on every path.
struct reading {
	uint64_t start, size, at;
	uint8_t *code;
	bool *labels; // For each offset: a jump or a return may lead there.
	struct decoder decoder;
};

static void reading_clear(struct reading *reading)
{
	free(reading->code);
	free(reading->labels);
}
#define reading_clear_auto reading_clear

static struct reading start_reading(const struct space *space, const struct outline *function)
{
	size_t size = function->end - function->start;
	struct reading reading = { function->start, size, 0, xmalloc(size + 1),
				   xcalloc(size + 1, sizeof(bool)) };
	if (!space_read_code(space, function->start, reading.code, size))
		reading.size = 0;
	for (size_t at = 0, length = 1; length && at < reading.size; at += length) {
		struct instruction next = instructions_decode(reading.code + at, size - at, at);
		length = next.length;
		if (next.target < size)
			reading.labels[next.target] = true;
		if (next.flow != FLOW_BRANCH && next.flow != FLOW_SYSCALL &&
		    (next.flow != FLOW_NEXT || next.restores.count))
			reading.labels[at + length] = true;
	}
	return reading;
}

// Leaves `reading` as it is at the next instruction. Its length is 0 at the end.
static struct instruction read_next(struct reading *reading)
{
	uint64_t at = reading->at;
	struct instruction next = instructions_decode_next(&reading->decoder, reading->code + at,
							   reading->size - at, reading->start + at);
	reading->at += next.length;
	// Without a PLT, a function's address is often loaded once for several calls.
	if (reading->labels[reading->at]) {
		reading->decoder.constants.known = 0;
		reading->decoder.loaded_from.known &= REGISTERS_CALLEE_SAVED;
	}
	return next;
}

// Where a frame's call through a pointer went, or 0. The pointer has to come from the thread's own
// stack, as those to main() and to a thread's routine do: any other may have changed since.
static uint64_t find_pointer(const struct walk *walk, const struct frame *frame)
{
	const struct space *space = walk->space;
	uint64_t call = frame->pc - calls_find(space, frame->pc).length, word;
	struct outline function;
	if (!outline_find(space, frame->pc - 1, &function))
		return 0;
	AUTO(reading_clear) struct reading reading = start_reading(space, &function);
	struct registers *constants = &reading.decoder.constants;
	struct registers *loaded = &reading.decoder.loaded_from;
	for (;;) {
		registers_set(constants, REGISTER_SP, frame->sp);
		if (frame->fp)
			registers_set(constants, REGISTER_FP, frame->fp);
		struct instruction next = read_next(&reading);
		if (!next.length || reading.start + reading.at >= frame->pc)
			return next.slot - frame->sp < LONGEST_SEARCH
				       ? outline_destination(space, 0, next.slot)
				       : 0;
		if (next.flow == FLOW_BRANCH && next.target == call) // It is out of line.
			reading.at = call - reading.start;
		for (unsigned i = 0; next.variable && i < REGISTER_COUNT; i++)
			if (registers_have(loaded, i) && loaded->value[i] >= frame->sp &&
			    capture_word(walk->capture, loaded->value[i], &word))
				registers_set(constants, i, arch_strip(word));
	}
}

// Whether a call further out names a function that cannot have led to the frame inside it. Only
// compiled C is held to that: runtimes make up return addresses.
static bool is_contradicted(const struct space *space, const struct frames *frames)
{
	for (size_t i = 2; i + 1 < frames->count && i < CALLS_CHECKED; i++) {
		const struct frame *callee = &frames->items[i], *caller = callee + 1;
		struct code *code = callee->place.module->code;
		uint64_t start, end;
		if (callee->generated || caller->interrupted || !code ||
		    !code_function(code, callee->place.address, &start, &end))
			break;
		if (outline_check_return(space, caller->pc, callee->pc - 1) == CALL_ELSEWHERE)
			return true;
	}
	return false;
}

// `fit` is how well the call leads to the leaf.
static void weigh(struct search *search, struct candidate *candidate, enum call_fit fit)
{
	struct walk *walk = search->walk;
	struct trace trace = { 0 };
	struct walk trial = { walk->space, walk->stepper, walk->capture, &trace, walk->budget };
	struct registers registers = walk->registers;
	registers_set(&registers, REGISTER_LINK, candidate->link);
	walk_start(&trial, &registers, true);
	while (walk_on(&trial) == WALK_NEEDS_FP && frame_pointer_recover(&trial))
		;
	AUTO(free) struct frame *frames = trace.frames.items;
	walk->trace->copy_too_short |= trace.copy_too_short;
	if (trace.frames.count < 3 || !frames[1].return_slot)
		return;
	enum call_fit outer = outline_check_return(walk->space, frames[2].pc, candidate->link - 1);
	uint64_t pointer = outer == CALL_POSSIBLE ? find_pointer(walk, &frames[2]) : 0;
	if (pointer) {
		outer = outline_check(walk->space, pointer, candidate->link - 1);
		search->used_pointer = true;
	}
	if (outer < CALL_POSSIBLE || (outer != CALL_CERTAIN && fit != CALL_CERTAIN) ||
	    is_contradicted(walk->space, &trace.frames))
		return;
	if (trace.other_stack)
		walk->trace->other_stack = trace.other_stack;
	candidate->slot = frames[1].return_slot;
	candidate->cfa = frames[1].cfa;
	if (trace.complete)
		candidate->proof = outer == fit ? PROOF_DIRECT : PROOF_POINTER;
	else if (outer == fit && candidate->slot - search->sp <= WORD)
		candidate->proof = PROOF_NEAREST;
	if (trace.complete && !trace.other_stack)
		search->end = frames[trace.frames.count - 1].sp;
}

static void consider(struct search *search, const struct candidate *candidate)
{
	const struct candidate *best = &search->best;
	if (candidate->proof > best->proof) {
		search->best = *candidate;
		search->doubt = LINK_CERTAIN;
		search->is_contested = false;
	} else if (candidate->proof && candidate->proof == best->proof &&
		   candidate->link != best->link) {
		search->is_contested |=
			candidate->slot != best->slot || candidate->cfa != best->cfa;
		if (candidate->function != best->function)
			search->doubt = LINK_WHICH_FUNCTION;
		else if (search->doubt == LINK_CERTAIN)
			search->doubt = LINK_WHICH_CALL;
	}
}

static void try_function(struct search *search, const struct outline *function)
{
	const struct space *space = search->walk->space;
	FOR_EACH(start, &search->tried)
		if (*start == function->start)
			return;
	PUSH(&search->tried, function->start);
	AUTO(reading_clear) struct reading reading = start_reading(space, function);
	while (!budget_is_spent(search->walk->budget)) {
		uint64_t constants = reading.decoder.constants.known;
		struct instruction next = read_next(&reading);
		if (!next.length)
			return;
		if (next.flow != FLOW_CALL)
			continue;
		uint64_t entry = outline_destination(space, next.target, next.slot);
		enum call_fit fit = outline_check(space, entry, search->pc);
		if (fit < CALL_POSSIBLE)
			continue;
		struct decoder at_call = reading.decoder;
		at_call.constants.known = constants;
		uint64_t mismatch = find_mismatch(search, at_call, entry);
		search->arguments_used |= mismatch & -mismatch;
		struct candidate candidate = { .link = reading.start + reading.at,
					       .function = function->start };
		if (!mismatch)
			weigh(search, &candidate, fit);
		consider(search, &candidate);
	}
}

// Tries the functions that return addresses on the stack name, if they would keep them just there.
static void try_named(struct search *search)
{
	const struct walk *walk = search->walk;
	uint64_t word;
	for (uint64_t slot = search->sp; slot < search->end && !budget_is_spent(walk->budget) &&
					 capture_word(walk->capture, slot, &word);
	     slot += WORD) {
		uint64_t entry = space_find(walk->space, arch_strip(word) - 1)
					 ? calls_find(walk->space, arch_strip(word)).target
					 : 0;
		if (!entry)
			continue;
		struct reach reach;
		outline_reach(walk->space, entry, &reach);
		for (const struct outline *it = reach.functions; it < reach.functions + reach.count;
		     it++)
			if (it->calls && (it->link_offset == LINK_ANYWHERE ||
					  search->sp + it->link_offset == slot))
				try_function(search, it);
	}
}

static void try_all_callers(struct search *search)
{
	const struct walk *walk = search->walk;
	struct addresses calls = { 0 };
	struct outline function;
	bool is_whole = callers_find(walk->space, search->pc, walk->budget, &calls);
	FOR_EACH(call, &calls)
		if (is_whole && !budget_is_spent(walk->budget) &&
		    outline_find(walk->space, *call, &function))
			try_function(search, &function);
	free(calls.items);
}

bool link_recover(struct walk *walk)
{
	const struct frame *leaf = walk_last(walk);
	uint64_t sp = leaf->sp + walk->site.rule.cfa_offset;
	// After a system call, PC may be past the function's last instruction.
	struct search search = { walk, leaf->pc - registers_have(&walk->registers, REGISTER_RESULT),
				 sp, sp + LONGEST_SEARCH };
	try_named(&search);
	if (search.best.proof < PROOF_DIRECT)
		try_all_callers(&search);
	free(search.tried.items);
	walk->trace->unfinished = walk->budget->is_spent; // What has been read of the code is kept.
	if (!search.best.proof || search.is_contested || walk->budget->is_spent) {
		walk->trace->copy_too_short |= !search.best.proof && !walk->budget->is_spent &&
					       walk->capture->ranges[0].size < LONGEST_SEARCH;
		return false;
	}
	walk->trace->link = (struct link_evidence){
		search.doubt,          search.best.function,
		search.arguments_used, hash_registers(&walk->registers, search.arguments_used),
		search.used_pointer,
	};
	registers_set(&walk->registers, REGISTER_LINK, search.best.link);
	return true;
}

void link_blur(struct trace *trace)
{
	if (trace->link.doubt <= LINK_CERTAIN || trace->frames.count < 2)
		return;
	struct frame *caller = &trace->frames.items[1];
	if (trace->link.doubt == LINK_WHICH_CALL) {
		caller->interrupted =
			true; // So that nothing watches a call that may be the wrong one.
		caller->place.address += trace->link.function - (caller->pc - 1) + PLACE_SOMEWHERE;
	} else {
		*caller = (struct frame){ 0 };
		trace->left_out = 1;
	}
}

bool link_fits(const struct trace *trace, const struct registers *registers)
{
	return trace->link.doubt && !trace->link.used_pointer &&
	       !registers_have(registers, REGISTER_LINK) &&
	       hash_registers(registers, trace->link.arguments) == trace->link.hash;
}
