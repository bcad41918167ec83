#include "daemon/unwind/walk.h"
#include "daemon/unwind/cfi.h"
#include "daemon/unwind/outline.h"
#include "daemon/unwind/way_out.h"

enum {
	LONGEST_WALK = 1 << 20,
	NULL_PAGE = 4096,
};

bool walk_read(struct walk *walk, uint64_t address, uint64_t *out)
{
	if (capture_word(walk->capture, address, out))
		return true;
	// Below SP is a register that an epilogue has restored already, and far above it is junk.
	if (address - walk->registers.value[REGISTER_SP] < CAPTURE_MOST_BYTES ||
	    (walk->trace->other_stack && address - walk->trace->other_stack < CAPTURE_MOST_BYTES))
		walk->trace->copy_too_short = true;
	return false;
}

void walk_note_stack(struct walk *walk, uint64_t sp)
{
	const struct range *first = &walk->capture->ranges[0];
	if (sp - first->start >= first->size)
		walk->trace->other_stack = sp;
}

// Finds out how to leave the last frame.
static void look_up(struct walk *walk, const struct mapping *mapping)
{
	struct frame *frame = walk_last(walk);
	struct code *code = mapping->module->code;
	uint64_t address = frame->pc - mapping->bias - !frame->interrupted;
	frame->place = (struct place){ mapping->module, code ? address : 0 };
	struct site *site = &walk->site;
	struct rule rule = { 0 };
	walk->step = walk->stepper.step(walk->stepper.context, walk, &rule);
	if (code && walk->step == STEP_DECLINED)
		*site = code_way_out(code, address, frame->interrupted);
	else
		*site = (struct site){ .is_signal_frame = walk->step == STEP_SIGNAL,
				       .is_outermost = walk->step == STEP_OUTERMOST,
				       .rule = rule };
	long size = (long)(frame->fp - frame->sp);
	if (site->needs_fp && frame->fp >= frame->sp && site->seen_size != size) {
		site->seen_size = size;
		code_remember(code, site);
	}
	// Nothing called the signal trampoline: the handler returns to its first instruction.
	if (site->is_signal_frame)
		frame->place.address = frame->pc - mapping->bias;
}

// Only an unwind table says which registers a callee has left alone. To assume it does no harm to a
// walk, but would give a variable another's value.
static void keep_registers(struct walk *walk)
{
	if (walk->kept->count && !walk->site.in_table && !walk->site.is_signal_frame)
		walk->registers.known &= UINT64_C(1) << REGISTER_SP | UINT64_C(1) << REGISTER_PC |
					 UINT64_C(1) << REGISTER_FP;
	PUSH(walk->kept, walk->registers);
}

// With a link register, a frame's record of FP and the return address may lie anywhere in it, so a
// step by that record gives too low an SP. The caller's own rule says where its record is.
static void raise_sp(struct walk *walk)
{
	const struct rule *rule = &walk->site.rule;
	struct frame *frame = walk_last(walk);
	uint64_t sp = frame->fp - rule->value[REGISTER_FP] - rule->cfa_offset;
	if (!walk->site.has_rule || rule->cfa_register != REGISTER_SP ||
	    rule->kind[REGISTER_FP] != RULE_SAVED || sp - frame->sp >= CAPTURE_MOST_BYTES)
		return;
	frame[-1].cfa = frame->sp = walk->registers.value[REGISTER_SP] = sp;
	if (walk->kept)
		walk->kept->items[walk->kept->count - 1].value[REGISTER_SP] = sp;
}

// `return_slot` is where its PC was found, or 0.
static bool add_frame(struct walk *walk, const struct registers *registers, bool interrupted,
		      uint64_t return_slot)
{
	struct trace *trace = walk->trace;
	struct frame frame = {
		.pc = registers->value[REGISTER_PC],
		.sp = registers->value[REGISTER_SP],
		.fp = registers_have(registers, REGISTER_FP) ? registers->value[REGISTER_FP] : 0,
		.interrupted = interrupted,
	};
	const struct mapping *mapping = space_find(walk->space, frame.pc - !interrupted);
	trace->unknown_code = !mapping;
	// A function whose return address is in a register, as vfork's is, may have no frame.
	bool moves_outward = !trace->frames.count || walk->site.is_signal_frame ||
			     walk->step == STEP_SWITCHED ||
			     frame.sp + walk_last(walk)->interrupted > walk_last(walk)->sp;
	if (!mapping || !moves_outward)
		return false;
	bool sp_is_vague = ARCH_HAS_LINK && trace->frames.count && walk->left_by_record;
	if (trace->frames.count && !interrupted) {
		walk_last(walk)->cfa = frame.sp;
		walk_last(walk)->return_slot = return_slot;
	}
	PUSH(&trace->frames, frame);
	walk->registers = *registers;
	if (walk->kept)
		keep_registers(walk);
	trace->copy_too_short = false;
	look_up(walk, mapping);
	if (sp_is_vague && !interrupted)
		raise_sp(walk);
	const struct site *site = &walk->site;
	trace->irregular |= !site->in_table || site->needs_fp || site->is_signal_frame;
	trace->complete = site->is_outermost;
	return true;
}

static bool read_for_expression(void *walk, uint64_t address, uint64_t *out)
{
	return walk_read(walk, address, out);
}

static bool evaluate(struct walk *walk, int32_t expression, const uint64_t *cfa, uint64_t *out)
{
	struct cursor table = code_expressions(walk_last(walk)->place.module->code);
	struct expression_frame frame = { &walk->registers, read_for_expression, walk };
	return cfi_evaluate(cursor_from(table, expression), &frame, cfa, out);
}

// Works out the caller's registers. False if SP or PC is not among them.
static bool apply(struct walk *walk, const struct rule *rule, struct registers *out,
		  uint64_t *return_slot)
{
	const struct registers *own = &walk->registers;
	uint64_t cfa = 0;
	if (registers_have(own, rule->cfa_register))
		cfa = own->value[rule->cfa_register] + rule->cfa_offset;
	else if (rule->cfa_register != CFA_BY_EXPRESSION ||
		 !evaluate(walk, rule->cfa_offset, NULL, &cfa))
		return false;
	walk->left_by_record = rule->cfa_register == REGISTER_FP && !walk->site.in_table;
	*out = *own;
	out->known &= REGISTERS_CALLEE_SAVED;
	registers_set(out, REGISTER_SP, cfa);
	*return_slot = 0;
	for (unsigned i = 0; i < REGISTER_COUNT; i++) {
		enum rule_kind kind = rule->kind[i];
		uint64_t value = cfa + rule->value[i];
		bool known = kind != RULE_LOST;
		if (kind == RULE_USUAL)
			continue;
		if (kind == RULE_REGISTER && (known = registers_have(own, rule->value[i])))
			value = own->value[rule->value[i]];
		if (kind == RULE_EXPRESSION || kind == RULE_SAVED_EXPRESSION)
			known = evaluate(walk, rule->value[i], &cfa, &value);
		if (known && (kind == RULE_SAVED || kind == RULE_SAVED_EXPRESSION)) {
			if (i == REGISTER_PC)
				*return_slot = value;
			// An epilogue may have restored it already, and left its place below SP.
			if (!walk_read(walk, value, &value))
				continue;
		}
		if (known)
			registers_set(out, i, i == REGISTER_PC ? arch_strip(value) : value);
		else
			out->known &= ~(UINT64_C(1) << i);
	}
	return registers_have(out, REGISTER_SP) && registers_have(out, REGISTER_PC);
}

// Steps by a rule that may not hold here, if a call could have left the address that it gives.
static bool step_by_guess(struct walk *walk, struct rule rule)
{
	struct registers caller;
	uint64_t slot;
	if (!apply(walk, &rule, &caller, &slot))
		return false;
	// Generated code builds frames by hand, so its return addresses need not follow a call.
	uint64_t pc = caller.value[REGISTER_PC];
	const struct mapping *mapping = space_find(walk->space, pc - 1);
	if (mapping && mapping->module->code && !calls_find(walk->space, pc).length &&
	    !calls_into_handler(walk->space, pc))
		return false;
	return add_frame(walk, &caller, false, slot);
}

static bool add_interrupted(struct walk *walk, const struct registers *registers)
{
	if (registers->value[REGISTER_PC] >= NULL_PAGE)
		return add_frame(walk, registers, true, 0);
	// A call through a null pointer has left nothing but its return address.
	walk->registers = *registers;
	return step_by_guess(walk, rule_at_entry(0));
}

void walk_start(struct walk *walk, const struct registers *registers, bool interrupted)
{
	struct trace *trace = walk->trace;
	*trace = (struct trace){ .frames = trace->frames, .generation = walk->space->generation };
	trace->frames.count = 0;
	if (interrupted)
		add_interrupted(walk, registers);
	else
		add_frame(walk, registers, false, 0);
}

static bool read_generated(const void *space, uint64_t address, void *buffer, size_t size)
{
	return space_read_code(space, address, buffer, size);
}

static bool step_by_frame_pointer(struct walk *walk)
{
	return walk_last(walk)->fp >= walk_last(walk)->sp &&
	       step_by_guess(walk, rule_by_frame_pointer());
}

static bool step_by_way_out(struct walk *walk)
{
	const struct frame *last = walk_last(walk);
	struct rule rule;
	return way_out_find(read_generated, walk->space, last->pc, !last->interrupted, &rule) &&
	       step_by_guess(walk, rule);
}

// The first instruction from `pc` on that sets the frame pointer or leads elsewhere, if it is near.
static struct instruction look_ahead(const struct walk *walk, uint64_t pc)
{
	uint8_t code[4 * IDIOM_BYTES];
	size_t size = target_read(walk->space->target, pc, code, sizeof code);
	for (size_t at = 0;;) {
		struct instruction next = instructions_decode(code + at, size - at, pc + at);
		if (!next.length || next.sets_fp || next.flow != FLOW_NEXT)
			return next;
		at += next.length;
	}
}

// Whether the call that the link register points past has led to just before the last frame's PC.
static bool was_just_called(const struct walk *walk)
{
	uint64_t link = arch_strip(walk->registers.value[REGISTER_LINK]);
	return registers_have(&walk->registers, REGISTER_LINK) &&
	       walk_last(walk)->pc - calls_find(walk->space, link).target <= IDIOM_BYTES;
}

// The code may be replaced at any moment, so nothing about it is kept.
static bool step_in_generated_code(struct walk *walk)
{
	const struct frame *last = walk_last(walk);
	uint8_t code[IDIOM_BYTES] = { 0 };
	struct rule rule;
	if (!space_find(walk->space, last->pc - !last->interrupted)->readable)
		return false;
	// A call is looked into only when it has led straight to compiled code, as a stub's does.
	bool has_callee = walk->trace->frames.count > 1;
	bool follows_compiled = has_callee && last[-1].place.module->code;
	// With a link register, prologues and epilogues are too varied to know by sight, and code
	// without a frame pointer leaves its caller's in place. Reading every frame's code is
	// costly.
	bool near_top = follows_compiled || (has_callee && last[-1].fp == last->fp);
	bool way_out_first =
		ARCH_HAS_LINK && (last->interrupted || (near_top && !walk->left_by_record));
	if (way_out_first && step_by_way_out(walk))
		return true;
	if (ARCH_HAS_LINK && last->interrupted) {
		struct instruction next = look_ahead(walk, last->pc);
		if (next.sets_fp) // It is still the caller's, and SP is on its way down.
			return false;
		if (next.flow == FLOW_JUMP && !next.target && was_just_called(walk)) // A veneer.
			return step_by_guess(walk, rule_at_entry(0));
	}
	if ((last->interrupted || follows_compiled) &&
	    target_read(walk->space->target, last->pc, code, sizeof code) &&
	    instructions_at_edge(code, !last->interrupted, &rule) && step_by_guess(walk, rule))
		return true;
	// What LLVM compiles at run time, as for a PostgreSQL query, has no frame pointer.
	return step_by_frame_pointer(walk) || (!way_out_first && step_by_way_out(walk));
}

// Once a function has made a call, the link register points into the function itself.
static bool may_be_at_entry(const struct walk *walk)
{
	const struct frame *last = walk_last(walk);
	if (!ARCH_HAS_LINK || !last->interrupted)
		return last->interrupted;
	uint64_t link = arch_strip(walk->registers.value[REGISTER_LINK]);
	return registers_have(&walk->registers, REGISTER_LINK) &&
	       outline_check_return(walk->space, link, last->pc) >= CALL_POSSIBLE &&
	       outline_check(walk->space, link, last->pc) != CALL_CERTAIN;
}

static bool step(struct walk *walk)
{
	struct registers caller;
	uint64_t slot;
	// musl and some runtimes have no table entry for this step.
	if (walk->site.is_signal_frame) {
		struct rule rule = rule_past_signal();
		if (!apply(walk, &rule, &caller, &slot))
			return false;
		walk_note_stack(walk, caller.value[REGISTER_SP]);
		return add_interrupted(walk, &caller);
	}
	if (walk->step == STEP_FAILED)
		return false;
	if (walk->site.in_table || walk->step != STEP_DECLINED)
		return apply(walk, &walk->site.rule, &caller, &slot) && caller.value[REGISTER_PC] &&
		       add_frame(walk, &caller, walk->step == STEP_INTERRUPTED, slot);
	if (!walk_last(walk)->place.module->code)
		return step_in_generated_code(walk);
	// A stub, or assembly that has no entry in its module's table.
	return (walk->site.has_rule && step_by_guess(walk, walk->site.rule)) ||
	       (may_be_at_entry(walk) && step_by_guess(walk, rule_at_entry(0))) ||
	       step_by_frame_pointer(walk);
}

static bool lacks_link(const struct walk *walk)
{
	const struct rule *rule = &walk->site.rule;
	return ARCH_HAS_LINK && walk->trace->frames.count == 1 && walk_last(walk)->interrupted &&
	       !registers_have(&walk->registers, REGISTER_LINK) && walk->step != STEP_FAILED &&
	       rule->cfa_register == REGISTER_SP && rule->kind[REGISTER_PC] == RULE_REGISTER &&
	       rule->value[REGISTER_PC] == REGISTER_LINK;
}

enum walk_outcome walk_on(struct walk *walk)
{
	const struct trace *trace = walk->trace;
	while (trace->frames.count && trace->frames.count < LONGEST_WALK && !trace->complete &&
	       !budget_is_spent(walk->budget)) {
		if (walk->site.needs_fp && !registers_have(&walk->registers, REGISTER_FP))
			return WALK_NEEDS_FP;
		if (lacks_link(walk))
			return WALK_NEEDS_LINK;
		if (!step(walk))
			break;
	}
	return WALK_ENDED;
}
