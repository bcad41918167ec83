// Java frames are on the thread's own stack. An interpreted one has a frame pointer, and a compiled
// one a size that its blob records. That is all it takes for a frame that has made a Java call.
//
// The innermost may be anywhere: building its frame or taking it down, in a stub that has none, or
// with registers pushed for a barrier of the collector's. There the instructions around PC decide
// where they can. Failing that, a word counts as the return address only if the compiler recorded a
// call there, and the frames beyond it make sense too.
#include "daemon/runtimes/hotspot/steps.h"
#include "daemon/runtimes/hotspot/callers.h"
#include "daemon/runtimes/hotspot/stubs.h"
#include "daemon/runtimes/hotspot/threads.h"
#include "daemon/unwind/calls.h"

enum {
	WORD = 8
};

// While a method has its frame, the link register is as it was saved, or leads back into it.
static bool shows_frame(struct jvm *jvm, struct walk *walk, const struct blob *blob)
{
	uint64_t link = callers_link_register(walk);
	return link && (link == callers_return_by_shape(walk, shape_whole(blob)) ||
			jvm_blob(jvm, link) == blob);
}

static bool step_in_method(struct jvm *jvm, struct walk *walk, const struct blob *blob,
			   struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	// The JVM's own helpers for method handles only jump on.
	if (!blob->frame_size)
		return callers_search(jvm, walk, shape_at_entry(), 0, rule);
	if (!frame->interrupted && blob_describes(blob, frame->pc))
		return callers_by_shape(jvm, walk, shape_whole(blob), rule);

	struct shape shape = shape_at(&jvm->vm, blob, frame->pc, frame->interrupted);
	if (shape.kind == SHAPE_CERTAIN)
		return callers_by_shape(jvm, walk, shape, rule);
	if (shape.kind == SHAPE_MAY_LEAVE) {
		if ((shape.size || !shows_frame(jvm, walk, blob)) &&
		    callers_search(jvm, walk, shape, 0, rule))
			return true;
		shape = shape_whole(blob);
	}
	const struct blob *caller = callers_by_shape(jvm, walk, shape, rule);
	return (caller && (caller->kind == BLOB_STUB || caller->kind == BLOB_WRAPPER)) ||
	       callers_search(jvm, walk, shape, MOST_PUSHED, rule);
}

// Whether an interpreted frame is at `fp`, and is making no Java call. Compiled code may leave FP
// as it is, so it can be that of one further out.
static bool is_innermost(struct jvm *jvm, const struct walk *walk, uint64_t fp)
{
	return !slots_word(walk->capture, fp + SLOT_ARGUMENTS) &&
	       callers_method_at(jvm, walk->capture, fp);
}

// A compiled callee can leave the register for its caller's SP as it was set for the call. Newer
// JDKs keep that SP in the frame as a distance in words.
static bool is_back_from_call(struct jvm *jvm, const struct walk *walk, uint64_t fp)
{
	uint64_t sp = walk->registers.value[REGISTER_ENTRY_SP];
	uint64_t kept = slots_word(walk->capture, fp + SLOT_ARGUMENTS);
	return kept == sp || fp + kept * WORD == sp || is_innermost(jvm, walk, fp);
}

// On the way in, the return address is lifted off the stack to make room for arguments and locals.
static bool enters_interpreter(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	const uint64_t *value = walk->registers.value;
	uint64_t sp = value[REGISTER_ENTRY_SP];
	if (sp - frame->sp > MOST_LOCALS_BYTES)
		return false;
	*rule = rule_at_entry(0);
	rule_set(rule, REGISTER_SP, RULE_REGISTER, REGISTER_ENTRY_SP);
	if (callers_could_be(jvm, walk, callers_return(walk, frame->sp), sp, frame->fp))
		return true;
	rule_set(rule, REGISTER_PC, RULE_REGISTER, REGISTER_ENTRY_RETURN);
	return callers_could_be(jvm, walk, value[REGISTER_ENTRY_RETURN], sp, frame->fp);
}

// Once its frame is down, the interpreter pops the return address and then restores the SP.
static bool leaves_for_compiled_code(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	const uint64_t *value = walk->registers.value;
	uint64_t sp = value[REGISTER_EXIT_SP], pc = value[REGISTER_EXIT_RETURN];
	*rule = rule_at_entry(0);
	rule_set(rule, REGISTER_SP, RULE_REGISTER, REGISTER_EXIT_SP);
	if (jvm_blob(jvm, pc))
		rule_set(rule, REGISTER_PC, RULE_REGISTER, REGISTER_EXIT_RETURN);
	else
		pc = callers_return(walk, frame->sp);
	const struct blob *caller = sp - frame->sp <= MOST_LOCALS_BYTES ? jvm_blob(jvm, pc) : NULL;
	return caller && caller->kind != BLOB_INTERPRETER &&
	       callers_could_be(jvm, walk, pc, sp, frame->fp);
}

// While the interpreter builds a frame or takes one down, the caller's SP is in a register. Such a
// frame is marked by having no frame pointer.
static enum step step_between_frames(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	struct frame *frame = walk_last(walk);
	uint64_t sp = walk->registers.value[REGISTER_ENTRY_SP], fp = frame->fp;
	enum step step = STEP_CALLER;
	if (leaves_for_compiled_code(jvm, walk, rule)) {
		frame->fp = 0;
		return step;
	}
	if (sp - frame->sp > MOST_LOCALS_BYTES)
		return STEP_DECLINED;
	if (fp >= frame->sp && fp < sp) {
		*rule = rule_by_frame_pointer();
		rule_set(rule, REGISTER_SP, RULE_REGISTER, REGISTER_ENTRY_SP);
	} else if (!enters_interpreter(jvm, walk, rule)) {
		if (is_back_from_call(jvm, walk, fp))
			return STEP_DECLINED;
		step = STEP_FAILED;
	}
	frame->fp = 0;
	return step;
}

// Older JDKs lift the return address first, and only then note the caller's SP.
static bool step_in_adapter(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	if (ARCH_HAS_LINK || !frame->interrupted)
		return false;
	if (enters_interpreter(jvm, walk, rule))
		return true;
	*rule = (struct rule){ 0, REGISTER_SP };
	rule_set(rule, REGISTER_PC, RULE_REGISTER, REGISTER_ENTRY_RETURN);
	return callers_could_be(jvm, walk, walk->registers.value[REGISTER_ENTRY_RETURN], frame->sp,
				frame->fp);
}

// To keep the link register, a collector's barrier makes a frame inside the interpreter's.
static void leave_barrier(struct jvm *jvm, struct walk *walk)
{
	struct frame *frame = walk_last(walk);
	uint64_t outer = slots_word(walk->capture, frame->fp + SLOT_CALLER_FP);
	if (is_innermost(jvm, walk, outer) && !callers_method_at(jvm, walk->capture, frame->fp))
		frame->fp = walk->registers.value[REGISTER_FP] = outer;
}

// For a machine with a link register. It keeps the return address until the method makes a
// call, and has it again at the end.
static enum step step_between_linked_frames(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	struct frame *frame = walk_last(walk);
	uint64_t fp = frame->fp, pc = callers_link_register(walk);
	uint64_t saved = arch_strip(slots_word(walk->capture, fp + SLOT_RETURN));
	const struct blob *caller = jvm_blob(jvm, pc);
	bool is_compiled_call = caller && caller->kind != BLOB_INTERPRETER;
	bool is_half_built = slots_bytecode(jvm, fp) - WORD == frame->sp && saved == pc &&
			     (is_compiled_call || !callers_method_at(jvm, walk->capture, fp));
	if (fp == frame->sp || is_half_built) {
		*rule = rule_by_frame_pointer();
		caller = jvm_blob(jvm, pc = saved);
		fp = callers_word(walk, fp + SLOT_CALLER_FP);
	} else if (is_compiled_call && !is_innermost(jvm, walk, frame->fp)) {
		*rule = rule_at_entry(0);
	} else {
		return STEP_DECLINED;
	}
	frame->fp = 0;
	if (caller && caller->kind == BLOB_INTERPRETER)
		return STEP_CALLER;
	const unsigned holders[] = { jvm->vm.version < 20 ? REGISTER_ENTRY_SP_BEFORE_20
							  : REGISTER_ENTRY_SP,
				     REGISTER_EXIT_SP };
	for (size_t i = 0; caller && i < ARRAY_SIZE(holders); i++) {
		uint64_t sp = walk->registers.value[holders[i]];
		rule_set(rule, REGISTER_SP, RULE_REGISTER, holders[i]);
		if (sp - frame->sp <= MOST_LOCALS_BYTES &&
		    (caller->kind != BLOB_COMPILED || callers_could_be(jvm, walk, pc, sp, fp)))
			return STEP_CALLER;
	}
	return STEP_FAILED;
}

// Once an exception has taken its frame down, the interpreter calls C++ to look for a handler.
static bool may_be_unwinding(struct jvm *jvm, struct walk *walk)
{
	const struct frame *frame = walk_last(walk);
	uint64_t link = callers_link_register(walk);
	if (frame->interrupted)
		return link && !is_innermost(jvm, walk, frame->fp) &&
		       calls_find(walk->space, link).length;
	return walk->trace->frames.count > 1 && frame[-1].place.module->is_elf &&
	       !is_innermost(jvm, walk, frame->fp);
}

static enum step step_in_interpreter(struct jvm *jvm, struct host *host, struct walk *walk,
				     struct rule *rule)
{
	struct frame *frame = walk_last(walk);
	if (ARCH_HAS_LINK)
		leave_barrier(jvm, walk);
	enum step step = !frame->interrupted ? STEP_DECLINED
			 : ARCH_HAS_LINK     ? step_between_linked_frames(jvm, walk, rule)
					     : step_between_frames(jvm, walk, rule);
	if (step != STEP_DECLINED)
		return step;
	// A sleeper shows no registers, and the native method may not have saved this one.
	if (!registers_have(&walk->registers, REGISTER_FP)) {
		frame->fp = threads_last_java_fp(jvm, host);
		registers_set(&walk->registers, REGISTER_FP, frame->fp);
	}
	if (may_be_unwinding(jvm, walk) && callers_find_pushed(jvm, walk, rule)) {
		frame->fp = 0;
		return STEP_CALLER;
	}
	uint64_t fp = frame->fp;
	bool is_half_built =
		frame->interrupted && fp > frame->sp && slots_bytecode(jvm, fp) < frame->sp;
	const struct blob *caller =
		fp > frame->sp ? jvm_blob(jvm, callers_return(walk, fp + SLOT_RETURN)) : NULL;
	bool is_frame = caller && (is_half_built || callers_method_at(jvm, walk->capture, fp));
	frame->fp = is_frame && !is_half_built ? fp : 0;
	if (!is_frame)
		return STEP_FAILED;
	// It may have moved its caller's SP: down, to make room for its arguments and locals, or up
	// over the operands that an interpreted caller is not using.
	*rule = rule_by_frame_pointer();
	if (!ARCH_HAS_LINK || caller->kind != BLOB_INTERPRETER)
		rule_set(rule, REGISTER_SP, RULE_SAVED, SLOT_CALLER_SP - rule->cfa_offset);
	return STEP_CALLER;
}

enum step steps_find_caller(struct jvm *jvm, struct host *host, struct walk *walk,
			    struct rule *rule)
{
	const struct blob *blob = jvm_blob(jvm, walk_last(walk)->pc);
	if (!blob)
		return STEP_DECLINED;
	if (blob->kind == BLOB_INTERPRETER)
		return step_in_interpreter(jvm, host, walk, rule);
	if (stubs_is_adapter(blob) && step_in_adapter(jvm, walk, rule))
		return STEP_CALLER;
	bool found = blob->kind == BLOB_STUB ? stubs_step(jvm, walk, blob, rule)
					     : step_in_method(jvm, walk, blob, rule);
	return found ? STEP_CALLER : STEP_FAILED;
}
