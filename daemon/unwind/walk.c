#include "daemon/unwind/walk.h"
#include "daemon/unwind/calls.h"
#include <sys/param.h>

enum {
	LONGEST_WALK = 1 << 20,
	NULL_PAGE = 4096,
};

bool walk_read(struct walk *walk, uint64_t address, uint64_t *out)
{
	walk->reads[walk->read_count++ % ARRAY_SIZE(walk->reads)] = address;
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
	walk->caller.known = 0;
	walk->step = walk->stepper.step(walk->stepper.context, walk, &walk->caller);
	walk->site = (struct site){ .is_signal_frame = walk->step == STEP_SIGNAL,
				    .is_outermost = walk->step == STEP_OUTERMOST };
	if (code && walk->step == STEP_DECLINED) {
		struct site *site = code_site(code, address);
		if (!site->has_rule)
			site = code_way_out(code, address, frame->interrupted);
		if (site->needs_fp && frame->fp >= frame->sp)
			site->seen_size = (long)(frame->fp - frame->sp);
		walk->site = *site;
	}
	// Nothing called the signal trampoline: the handler returns to its first instruction.
	if (walk->site.is_signal_frame)
		frame->place.address = frame->pc - mapping->bias;
}

static bool moves_outward(const struct walk *walk, uint64_t sp)
{
	const struct trace *trace = walk->trace;
	if (!trace->frames.count || walk->site.is_signal_frame || walk->step == STEP_SWITCHED)
		return trace->frames.count < LONGEST_WALK;
	// vfork keeps its return address in a register.
	return sp + (trace->frames.count == 1) > walk_last(walk)->sp &&
	       trace->frames.count < LONGEST_WALK;
}

// libdw does not say where it found a return address, but it has just asked for it.
static uint64_t find_return_slot(const struct walk *walk, uint64_t pc)
{
	uint64_t slot = 0, word;
	for (size_t i = 0; i < MIN(walk->read_count, ARRAY_SIZE(walk->reads)); i++)
		if (walk->reads[i] > slot && capture_word(walk->capture, walk->reads[i], &word) &&
		    word == pc)
			slot = walk->reads[i];
	return slot;
}

static void add_frame(struct walk *walk, const struct registers *registers, bool interrupted)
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
	walk->ended = !mapping || !moves_outward(walk, frame.sp);
	if (walk->ended)
		return;
	if (trace->frames.count && !interrupted) {
		walk_last(walk)->cfa = frame.sp;
		walk_last(walk)->return_slot = find_return_slot(walk, frame.pc);
	}
	PUSH(&trace->frames, frame);
	walk->registers = *registers;
	walk->read_count = 0;
	trace->copy_too_short = false;
	look_up(walk, mapping);
	const struct site *site = &walk->site;
	trace->irregular |= !site->has_rule || site->needs_fp || site->is_signal_frame;
	walk->ended = trace->complete = site->is_outermost;
}

void walk_start(struct walk *walk, const struct registers *registers, bool interrupted)
{
	struct trace *trace = walk->trace;
	*trace = (struct trace){ .frames = trace->frames, .generation = walk->space->generation };
	trace->frames.count = 0;
	add_frame(walk, registers, interrupted);
}

static bool lacks_fp(const struct walk *walk)
{
	return walk->site.needs_fp && !registers_have(&walk->registers, REGISTER_FP);
}

static int on_frame(Dwfl_Frame *frame, void *argument)
{
	struct walk *walk = argument;
	if (walk->restarted) {
		walk->restarted = false;
		return DWARF_CB_OK;
	}
	// A callee-saved register that libdw calls unknown has not changed. It takes rbx for
	// undefined wherever a function leaves it alone.
	struct registers registers = walk->registers;
	registers.known &= REGISTERS_CALLEE_SAVED;
	uint32_t wanted = REGISTERS_CALLEE_SAVED | 1U << REGISTER_SP;
	Dwarf_Word value;
	for (unsigned i = 0; i < REGISTER_PC; i++)
		if ((wanted >> i & 1) && !dwfl_frame_reg(frame, i, &value))
			registers_set(&registers, i, value);
	walk->ended =
		!dwfl_frame_pc(frame, &value, NULL) || !registers_have(&registers, REGISTER_SP);
	registers_set(&registers, REGISTER_PC, value);
	if (!walk->ended)
		add_frame(walk, &registers, false);
	bool has_plain_rule = walk->site.has_rule && !walk->site.is_signal_frame;
	return walk->ended || !has_plain_rule || lacks_fp(walk) ? DWARF_CB_ABORT : DWARF_CB_OK;
}

static pid_t no_next_thread(Dwfl *dwfl, void *space, void **thread)
{
	return 0;
}

static bool get_thread(Dwfl *dwfl, pid_t tid, void *space, void **thread)
{
	*thread = ((struct space *)space)->walk;
	return true;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *space)
{
	return walk_read(((struct space *)space)->walk, address, out);
}

static bool give_registers(Dwfl_Thread *thread, void *argument)
{
	const struct walk *walk = argument;
	for (unsigned i = 0; i < REGISTER_PC; i++)
		if (registers_have(&walk->registers, i))
			dwfl_thread_state_registers(thread, (int)i, 1, &walk->registers.value[i]);
	// libdw takes its first frame for an interrupted one, so point it inside the call.
	dwfl_thread_state_register_pc(thread, walk_last(walk)->pc - !walk_last(walk)->interrupted);
	// The rule of a PLT computes with it as a register.
	dwfl_thread_state_registers(thread, REGISTER_PC, 1, &walk_last(walk)->pc);
	return true;
}

static void step_by_rules(struct walk *walk)
{
	static const Dwfl_Thread_Callbacks callbacks = {
		.next_thread = no_next_thread,
		.get_thread = get_thread,
		.memory_read = read_memory,
		.set_initial_registers = give_registers,
	};
	Dwfl *dwfl = space_dwfl(walk->space, &callbacks);
	size_t before = walk->trace->frames.count;
	walk->space->walk = walk;
	walk->restarted = true;
	if (dwfl)
		dwfl_getthread_frames(dwfl, 1, on_frame, walk);
	walk->space->walk = NULL;
	walk->ended |= walk->trace->frames.count == before;
}

// Returns through the address in `slot`, if a call could have put it there.
static bool step_through(struct walk *walk, uint64_t slot, struct registers registers)
{
	uint64_t pc;
	if (!walk_read(walk, slot, &pc))
		return false;
	// Generated code builds frames by hand, so its return addresses need not follow a call.
	const struct mapping *mapping = space_find(walk->space, pc - 1);
	if (mapping && mapping->module->code && !calls_find(walk->space, pc).length &&
	    !code_site(mapping->module->code, pc - 1 - mapping->bias)->is_signal_frame)
		return false;
	registers_set(&registers, REGISTER_PC, pc);
	registers_set(&registers, REGISTER_SP, slot + sizeof pc);
	add_frame(walk, &registers, false);
	return !walk->ended || walk->trace->complete;
}

// musl has no rule for this step, and libdw takes an interrupted PC of 0 for the stack's end.
static void step_past_signal(struct walk *walk)
{
	struct registers registers = { .known = (1U << REGISTER_COUNT) - 1 };
	for (unsigned i = 0; i < REGISTER_COUNT && !walk->ended; i++)
		walk->ended = !walk_read(walk, walk_last(walk)->sp + registers_signal_offset(i),
					 &registers.value[i]);
	if (walk->ended)
		return;
	uint64_t sp = registers.value[REGISTER_SP];
	walk_note_stack(walk, sp);
	if (registers.value[REGISTER_PC] >= NULL_PAGE) {
		add_frame(walk, &registers, true);
		return;
	}
	// A call through a null pointer has left nothing but its return address.
	walk->registers = registers;
	if (!step_through(walk, sp, registers))
		walk->ended = true;
}

static bool step_by_way_out(struct walk *walk, uint64_t sp, struct registers registers)
{
	const struct way_out *way = &walk->site.way_out;
	uint64_t value;
	for (size_t i = 0; i < way->restored_count; i++)
		if (walk_read(walk, sp + way->restored[i].offset, &value))
			registers_set(&registers, way->restored[i].number, value);
	return way->found && step_through(walk, sp + way->return_offset, registers);
}

// A call is looked into only when it has led straight to compiled code, as a stub's does.
static bool step_from_edge(struct walk *walk, const struct frame *last, struct registers registers)
{
	uint8_t code[LONGEST_CALL];
	bool follows_compiled = walk->trace->frames.count > 1 && last[-1].place.module->code;
	if (last->place.module->code || (!last->interrupted && !follows_compiled) ||
	    !space_read_code(walk->space, last->pc, code, sizeof code))
		return false;
	int offset = instructions_edge_offset(code, !last->interrupted);
	return offset >= 0 && step_through(walk, last->sp + offset, registers);
}

static bool step_by_frame_pointer(struct walk *walk, const struct frame *last,
				  struct registers registers)
{
	uint64_t saved_fp;
	if (!registers_have(&registers, REGISTER_FP) || last->fp < last->sp ||
	    !walk_read(walk, last->fp, &saved_fp))
		return false;
	registers.known = 0;
	registers_set(&registers, REGISTER_FP, saved_fp);
	return step_through(walk, last->fp + sizeof saved_fp, registers);
}

static bool read_generated(const void *context, uint64_t address, void *buffer, size_t size)
{
	const struct walk *walk = context;
	return space_read_code(walk->space, address, buffer, size);
}

// What LLVM compiles at run time, as for a PostgreSQL query, has no frame pointer. The code may be
// replaced at any moment, so the answer is not kept.
static void step_by_generated_code(struct walk *walk, const struct frame *last,
				   struct registers registers)
{
	walk->site.way_out = way_out_find(read_generated, walk, last->pc, !last->interrupted);
	step_by_way_out(walk, last->sp, registers);
}

// For generated code, and for stubs and assembly that have no unwind table.
static void step_without_rules(struct walk *walk)
{
	const struct frame last = *walk_last(walk);
	struct registers registers = walk->registers;
	registers.known &= REGISTERS_CALLEE_SAVED;
	if (step_by_way_out(walk, last.sp, registers) ||
	    step_from_edge(walk, walk_last(walk), registers))
		return;
	if (last.interrupted && last.place.module->code && step_through(walk, last.sp, registers))
		return;
	walk->ended = true;
	if (!step_by_frame_pointer(walk, &last, registers) && !last.place.module->code)
		step_by_generated_code(walk, &last, registers);
}

static void step_as_told(struct walk *walk)
{
	const struct registers caller = walk->caller;
	walk->ended = walk->step == STEP_FAILED;
	if (!walk->ended)
		add_frame(walk, &caller, walk->step == STEP_INTERRUPTED);
}

enum walk_outcome walk_on(struct walk *walk)
{
	while (!walk->ended) {
		if (lacks_fp(walk))
			return WALK_NEEDS_FP;
		if (walk->site.is_signal_frame)
			step_past_signal(walk);
		else if (walk->step != STEP_DECLINED)
			step_as_told(walk);
		else if (walk->site.has_rule)
			step_by_rules(walk);
		else
			step_without_rules(walk);
	}
	return WALK_ENDED;
}
