// A stack is littered with the frames of calls that have returned, and they unwind as well as live
// ones do. So the first value that works is not good enough: it has to follow from the function's
// code, or have been seen, or be the only one whose calls all lead where the stack says they did.
#include "daemon/unwind/frame_pointer.h"
#include "daemon/unwind/calls.h"

enum {
	WORD = 8,
	// Pushed for a call, which the prologue does not show. aarch64 makes room for them there.
	MOST_ARGUMENT_BYTES = ARCH_HAS_LINK ? 0 : 96,
	LONGEST_SEARCH = 1 << 20,
	CALLS_CHECKED = 16,
};

long frame_pointer_distance(const uint8_t *code, size_t size)
{
	long distance = SIZE_UNKNOWN, arguments = 0;
	bool in_prologue = false;
	struct decoder decoder = { 0 };
	struct instruction next = { .length = 1 };
	for (size_t at = 0; next.length; at += next.length) {
		next = instructions_decode_next(&decoder, code + at, size - at, at);
		if (next.sp_effect == SP_COMPUTED)
			return SIZE_UNKNOWN;
		if (next.sets_fp && distance == SIZE_UNKNOWN) {
			in_prologue = true;
			distance = next.fp_offset;
			arguments = 0;
		}
		in_prologue &= next.flow == FLOW_NEXT || next.flow == FLOW_SYSCALL;
		distance -= in_prologue ? next.sp_change : 0;
		if (next.length && next.flow != FLOW_NEXT)
			arguments = 0;
		else if (!in_prologue && next.sp_change < 0)
			arguments -= next.sp_change;
	}
	return distance == SIZE_UNKNOWN ? distance : distance + arguments;
}

// Where the return address is, if `fp` is the frame pointer.
static uint64_t return_slot(uint64_t fp)
{
	struct rule rule = rule_by_frame_pointer();
	return fp + rule.cfa_offset + rule.value[REGISTER_PC];
}

static enum call_fit fit_of(struct walk *walk, uint64_t slot)
{
	uint64_t caller;
	if (!walk_read(walk, slot, &caller))
		return CALL_NONE;
	caller = arch_strip(caller);
	if (!space_find(walk->space, caller - 1))
		return CALL_NONE;
	enum call_fit fit = calls_check(walk->space, caller, walk_last(walk)->pc - 1);
	return !fit && calls_into_handler(walk->space, caller) ? CALL_POSSIBLE : fit;
}

// Whether the rest of the stack unwinds to its end.
static bool leads_out(struct walk *walk, uint64_t fp, bool check_calls)
{
	struct trace trace = { 0 };
	struct walk trial = { walk->space, walk->stepper, walk->capture, &trace, walk->budget };
	struct registers registers = walk->registers;
	walk_start(&trial, &registers, walk_last(walk)->interrupted);
	registers_set(&trial.registers, REGISTER_FP, fp);
	walk_on(&trial);
	bool good = trace.complete;
	const struct frame *frames = trace.frames.items;
	for (size_t i = 2; good && check_calls && i + 1 < trace.frames.count && i < CALLS_CHECKED;
	     i++)
		// An interpreter's return addresses need not follow a call.
		if (!frames[i].interrupted && !frames[i + 1].interrupted &&
		    frames[i].place.module->code)
			good = calls_check(walk->space, frames[i].pc,
					   frames[i - 1].pc - !frames[i - 1].interrupted) >=
			       CALL_POSSIBLE;
	walk->trace->copy_too_short |= trace.copy_too_short;
	if (trace.other_stack)
		walk->trace->other_stack = trace.other_stack;
	free(trace.frames.items);
	return good;
}

// The only frame pointer from `low` to `high` that fits at least so well and checks out, or 0.
static uint64_t search(struct walk *walk, uint64_t low, uint64_t high, enum call_fit least)
{
	uint64_t answer = 0, word;
	for (uint64_t fp = low, slot = return_slot(low);
	     fp <= high && capture_word(walk->capture, slot, &word); fp += WORD, slot += WORD) {
		if (budget_is_spent(walk->budget))
			return 0;
		if (fit_of(walk, slot) < least || !leads_out(walk, fp, true))
			continue;
		if (answer)
			return 0;
		answer = fp;
	}
	return answer;
}

static uint64_t find(struct walk *walk)
{
	uint64_t sp = walk_last(walk)->sp;
	struct site *site = &walk->site;
	if (!site->prologue_read) {
		struct code *code = walk_last(walk)->place.module->code;
		size_t length;
		AUTO(free) uint8_t *bytes = code_read_function(code, site->address, &length);
		// The last byte is of an instruction that has not finished.
		site->prologue_size =
			bytes ? frame_pointer_distance(bytes, length - 1) : SIZE_UNKNOWN;
		site->prologue_read = true;
		code_remember(code, site);
	}
	long size = site->prologue_size, seen = site->seen_size;
	enum call_fit fit = size < 0 ? CALL_NONE : fit_of(walk, return_slot(sp + size));
	if (fit == CALL_CERTAIN || (fit && leads_out(walk, sp + size, false)))
		return sp + size;
	if (seen >= 0 && fit_of(walk, return_slot(sp + seen)) >= CALL_POSSIBLE &&
	    leads_out(walk, sp + seen, size < 0))
		return sp + seen;
	if (size >= 0) {
		uint64_t low = sp + (size > MOST_ARGUMENT_BYTES ? size - MOST_ARGUMENT_BYTES : 0);
		return search(walk, low, sp + size + MOST_ARGUMENT_BYTES, CALL_POSSIBLE);
	}
	// Every outer frame that was called through a pointer would be an answer too, so here the
	// call has to name this very function.
	uint64_t answer = search(walk, sp, sp + LONGEST_SEARCH, CALL_CERTAIN);
	walk->trace->copy_too_short |= !answer && !walk->budget->is_spent &&
				       walk->capture->ranges[0].size < LONGEST_SEARCH;
	return answer;
}

bool frame_pointer_recover(struct walk *walk)
{
	uint64_t fp = find(walk);
	if (fp) {
		registers_set(&walk->registers, REGISTER_FP, fp);
		walk_last(walk)->fp = fp;
	}
	return fp;
}
