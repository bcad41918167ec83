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
};

static uint64_t hash_registers(const struct registers *registers, uint64_t mask)
{
	uint64_t hash = registers->known & mask;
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
		if (next.flow == FLOW_SYSCALL && at == search->pc + 1) {
			uint64_t mismatch = 0;
			for (unsigned n = 0; n < REGISTER_COUNT; n++)
				if (registers_have(&before, n) &&
				    registers_have(&walk->registers, n) &&
				    before.value[n] != walk->registers.value[n])
					mismatch |= UINT64_C(1) << n;
			return mismatch;
		}
		if (next.flow == FLOW_JUMP) {
			decoder.constants = before;
			at = outline_destination(walk->space, next.target, next.slot);
		} else if (next.flow != FLOW_NEXT) {
			break;
		}
	}
	return 0;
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

// Marks each offset that a jump leads to. What is known of the registers does not hold past it.
static bool *find_labels(const uint8_t *code, size_t size)
{
	bool *labels = xcalloc(size + 1, sizeof *labels);
	struct decoder decoder = { 0 };
	struct instruction next = { .length = 1 };
	for (size_t at = 0; next.length; at += next.length) {
		next = instructions_decode_next(&decoder, code + at, size - at, at);
		if (next.target < size)
			labels[next.target] = true;
		if (next.flow != FLOW_BRANCH && (next.flow != FLOW_NEXT || next.restores.count))
			labels[at + next.length] = true;
	}
	return labels;
}

static void try_function(struct search *search, const struct outline *function)
{
	const struct space *space = search->walk->space;
	FOR_EACH(start, &search->tried)
		if (*start == function->start)
			return;
	PUSH(&search->tried, function->start);
	size_t size = function->end - function->start;
	AUTO(free) uint8_t *code = xmalloc(size + 1);
	if (!space_read_code(space, function->start, code, size))
		return;
	AUTO(free) bool *labels = find_labels(code, size);
	struct decoder decoder = { 0 };
	struct instruction next = { .length = 1 };
	for (size_t at = 0; next.length && !budget_is_spent(search->walk->budget);
	     at += next.length) {
		if (labels[at])
			decoder.constants.known = decoder.loaded_from.known = 0;
		uint64_t constants = decoder.constants.known, address = function->start + at;
		next = instructions_decode_next(&decoder, code + at, size - at, address);
		if (next.flow != FLOW_CALL)
			continue;
		uint64_t entry = outline_destination(space, next.target, next.slot);
		enum call_fit fit = outline_check(space, entry, search->pc);
		if (fit < CALL_POSSIBLE)
			continue;
		decoder.constants.known = constants;
		uint64_t mismatch = find_mismatch(search, decoder, entry);
		search->arguments_used |= mismatch & -mismatch;
		struct candidate candidate = { .link = address + next.length,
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
	if (callers_find(walk->space, search->pc, walk->budget, &calls))
		FOR_EACH(call, &calls)
			if (!budget_is_spent(walk->budget) &&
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
	if (!search.best.proof || search.is_contested || walk->budget->is_spent) {
		walk->trace->copy_too_short |= !search.best.proof && !walk->budget->is_spent &&
					       walk->capture->ranges[0].size < LONGEST_SEARCH;
		return false;
	}
	walk->trace->link = (struct link_evidence){
		search.doubt,
		search.best.function,
		search.arguments_used,
		hash_registers(&walk->registers, search.arguments_used),
	};
	registers_set(&walk->registers, REGISTER_LINK, search.best.link);
	return true;
}

void link_blur(struct trace *trace)
{
	if (trace->link.doubt <= LINK_CERTAIN || trace->frames.count < 2)
		return;
	struct frame *caller = &trace->frames.items[1];
	// It is not known to be at a call, so nothing will watch that call.
	caller->interrupted = true;
	if (trace->link.doubt == LINK_WHICH_CALL) {
		caller->place.address += trace->link.function - (caller->pc - 1) + PLACE_SOMEWHERE;
	} else {
		caller->place = (struct place){ 0 };
		trace->left_out = 1;
	}
}

bool link_fits(const struct trace *trace, const struct registers *registers)
{
	return trace->link.doubt && !registers_have(registers, REGISTER_LINK) &&
	       hash_registers(registers, trace->link.arguments) == trace->link.hash;
}
