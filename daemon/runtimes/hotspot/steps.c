// Java frames are on the thread's own stack. An interpreted one has a frame pointer, and a compiled
// one a size that its blob records. That is all it takes for a frame that has made a Java call.
//
// The innermost may be anywhere: building its frame or taking it down, in a stub that has none, or
// with registers pushed for a barrier of the collector's. There the instructions around PC decide
// where they can. Failing that, a word counts as the return address only if the compiler recorded a
// call there, and the frames beyond it make sense too.
#include "daemon/runtimes/hotspot/steps.h"
#include "common/text.h"
#include "daemon/runtimes/hotspot/shape.h"
#include "daemon/runtimes/hotspot/slots.h"
#include "daemon/runtimes/hotspot/threads.h"
#include "daemon/unwind/calls.h"

enum {
	WORD = 8,
	MOST_PUSHED = 4096, // All the vector registers fit.
	MOST_LOCALS_BYTES = 1 << 16,
	FRAMES_CHECKED = 4,
};

static uint64_t read_word(struct walk *walk, uint64_t address)
{
	uint64_t word;
	return walk_read(walk, address, &word) ? word : 0;
}

static uint64_t read_return(struct walk *walk, uint64_t slot)
{
	return arch_strip(read_word(walk, slot));
}

// 0 if the machine has none, or the last frame has made a call.
static uint64_t link_register(const struct walk *walk)
{
	return !CALL_BYTES && registers_have(&walk->registers, REGISTER_LINK)
		       ? arch_strip(walk->registers.value[REGISTER_LINK])
		       : 0;
}

// The method of the interpreted frame at `fp`, or NULL if that is no such frame.
static struct method *method_at(struct jvm *jvm, const struct capture *capture, uint64_t fp)
{
	if (slots_word(capture, fp + SLOT_CALLER_SP) - fp + MOST_LOCALS_BYTES >
	    2 * MOST_LOCALS_BYTES)
		return NULL;
	return methods_find(&jvm->blobs.methods, &jvm->vm, slots_word(capture, fp + SLOT_METHOD));
}

// Whether a Java call could return to `pc` with these registers.
static bool is_caller(struct jvm *jvm, struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp)
{
	for (int i = 0; i < FRAMES_CHECKED && pc != jvm->blobs.call_stub_return; i++) {
		const struct blob *blob = jvm_blob(jvm, pc);
		// A stub may be the barrier behind which a virtual thread's older frames are
		// frozen.
		if (!blob || blob->kind == BLOB_STUB || blob->kind == BLOB_WRAPPER)
			return blob && i;
		if (blob->kind == BLOB_INTERPRETER)
			return fp > sp && read_word(walk, fp + SLOT_RETURN) &&
			       method_at(jvm, walk->capture, fp);
		if (!blob_describes(blob, pc) && !blob_is_deopt_handler(blob, pc))
			return false;
		sp += blob->frame_size;
		fp = read_word(walk, sp - LINK_BYTES + SLOT_CALLER_FP);
		pc = read_return(walk, sp - LINK_BYTES + SLOT_RETURN);
	}
	return true;
}

// The next three are for a frame with a shape's `size` and `has_link`.

static struct rule rule_by_size(uint64_t size, bool has_link)
{
	struct rule rule = rule_at_entry((uint32_t)(size - CALL_BYTES));
	if (has_link) {
		rule_set(&rule, REGISTER_FP, RULE_SAVED, SLOT_CALLER_FP - LINK_BYTES);
		rule_set(&rule, REGISTER_PC, RULE_SAVED, SLOT_RETURN - LINK_BYTES);
	}
	return rule;
}

static uint64_t return_by_size(struct walk *walk, uint64_t size, bool has_link)
{
	return has_link || CALL_BYTES
		       ? read_return(walk, walk_last(walk)->sp + size - LINK_BYTES + SLOT_RETURN)
		       : link_register(walk);
}

// Tries each size from `least` to `most`.
static bool search(struct jvm *jvm, struct walk *walk, uint64_t least, uint64_t most, bool has_link,
		   struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	for (uint64_t size = least; size <= most && !walk->trace->copy_too_short;
	     size += STACK_ALIGNMENT) {
		uint64_t sp = frame->sp + size;
		uint64_t fp =
			has_link ? read_word(walk, sp - LINK_BYTES + SLOT_CALLER_FP) : frame->fp;
		if (is_caller(jvm, walk, return_by_size(walk, size, has_link), sp, fp)) {
			*rule = rule_by_size(size, has_link);
			return true;
		}
	}
	return false;
}

static bool step_in_method(struct jvm *jvm, struct walk *walk, const struct blob *blob,
			   struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	uint64_t size = blob->frame_size;
	// The JVM's own helpers for method handles only jump on.
	if (!size)
		return search(jvm, walk, CALL_BYTES, CALL_BYTES, false, rule);
	*rule = rule_by_size(size, true);
	if (!frame->interrupted && blob_describes(blob, frame->pc))
		return jvm_blob(jvm, return_by_size(walk, size, true));

	struct shape shape = shape_at(&jvm->vm, blob, frame->pc, frame->interrupted);
	if (shape.kind == SHAPE_CERTAIN) {
		*rule = rule_by_size(shape.size, shape.has_link);
		return jvm_blob(jvm, return_by_size(walk, shape.size, shape.has_link));
	}
	if (shape.kind == SHAPE_MAY_LEAVE) {
		// While the frame is there, the register is as it was saved or else leads back
		// here.
		uint64_t link = link_register(walk);
		bool stays =
			link && !shape.size &&
			(link == return_by_size(walk, size, true) || jvm_blob(jvm, link) == blob);
		if (!stays && search(jvm, walk, shape.size, shape.size, shape.has_link, rule))
			return true;
	} else {
		size = shape.size;
	}
	*rule = rule_by_size(size, true);
	const struct blob *caller = jvm_blob(jvm, return_by_size(walk, size, true));
	return (caller && (caller->kind == BLOB_STUB || caller->kind == BLOB_WRAPPER)) ||
	       search(jvm, walk, size, size + MOST_PUSHED, true, rule);
}

// Whether the frame is that through which C++ or another language has called a Java method.
static bool is_entry(const struct jvm *jvm, const struct blob *blob, const struct frame *frame)
{
	return !frame->interrupted && (frame->pc == jvm->blobs.call_stub_return ||
				       text_starts_with(blob->label->function, "[upcall") ||
				       text_starts_with(blob->label->function, "[Upcall"));
}

bool steps_is_return_barrier(struct jvm *jvm, const struct blob *blob, const struct frame *frame,
			     const struct frame *callee)
{
	const struct blob *inner = jvm->vm.version >= 21 ? jvm_blob(jvm, callee->pc) : NULL;
	return inner && inner->kind != BLOB_STUB && !frame->interrupted && !blob->frame_size &&
	       !is_entry(jvm, blob, frame) && strcasestr(blob->label->function, "continuation");
}

static bool follows_native_call(struct walk *walk, uint64_t pc)
{
	const struct mapping *caller = space_find(walk->space, pc);
	return caller && caller->module->is_elf && calls_find(walk->space, pc).length;
}

// For a stub that was interrupted, and may have no frame.
static bool step_at_stub_edge(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	uint8_t code[IDIOM_BYTES];
	return (remote_read(jvm->vm.remote, walk_last(walk)->pc, code, sizeof code) &&
		instructions_at_edge(code, false, rule) &&
		jvm_blob(jvm, return_by_size(walk, (uint64_t)rule->cfa_offset, false))) ||
	       search(jvm, walk, CALL_BYTES, CALL_BYTES, false, rule);
}

// The same, while the link register still leads out of it. Compilers record no call that cannot
// reach a safepoint, so for those the caller is left to allow for what may have been pushed.
static bool step_by_link_register(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	uint64_t pc = link_register(walk), size = shape_just_pushed(&jvm->vm, walk_last(walk)->pc);
	const struct blob *caller = jvm_blob(jvm, pc);
	*rule = rule_by_size(size, false);
	if (!caller)
		return follows_native_call(walk, pc);
	if (caller->kind == BLOB_INTERPRETER || blob_describes(caller, pc))
		return search(jvm, walk, size, size, false, rule);
	return calls_find(walk->space, pc).length;
}

static bool step_in_stub(struct jvm *jvm, struct walk *walk, const struct blob *blob,
			 struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	if (is_entry(jvm, blob, frame)) {
		*rule = rule_by_frame_pointer();
		return true;
	}
	if (walk->trace->frames.count > 1 && steps_is_return_barrier(jvm, blob, frame, frame - 1))
		return search(jvm, walk, LINK_BYTES, MOST_PUSHED, true, rule);
	// Some push a pair of registers around their call.
	uint64_t size = blob->frame_size, most = size + (CALL_BYTES ? 0 : 2 * WORD);
	if (size && !frame->interrupted && search(jvm, walk, size, most, true, rule))
		return true;

	// In a stub that has no frame, the pointer is still that of some interpreted caller.
	bool has_fp =
		frame->fp - frame->sp < MOST_PUSHED && !method_at(jvm, walk->capture, frame->fp);
	uint64_t link = link_register(walk),
		 saved = has_fp ? read_return(walk, frame->fp + SLOT_RETURN) : 0;
	struct shape shape =
		size && link ? shape_at(&jvm->vm, blob, frame->pc, true) : (struct shape){ 0 };
	if (shape.kind == SHAPE_CERTAIN) {
		*rule = rule_by_size(shape.size, shape.has_link);
		return jvm_blob(jvm, return_by_size(walk, shape.size, shape.has_link));
	}
	if (link && link != saved && jvm_blob(jvm, link) != blob && space_find(walk->space, link))
		return step_by_link_register(jvm, walk, rule);
	if (CALL_BYTES && frame->interrupted && step_at_stub_edge(jvm, walk, rule))
		return true;
	if (size && shape.kind == SHAPE_MAY_LEAVE && shape.size < size)
		return false;
	if (size && link && jvm_blob(jvm, link) == blob &&
	    search(jvm, walk, size, most, true, rule))
		return true;
	// The one that guards a method's entry may have a word of its own below its return address.
	for (int32_t extra = 0; has_fp && extra <= CALL_BYTES; extra += WORD) {
		uint64_t pc = read_return(walk, frame->fp + SLOT_RETURN + extra);
		const struct blob *caller = jvm_blob(jvm, pc);
		if (!caller && (CALL_BYTES || !follows_native_call(walk, pc)))
			continue;
		if (caller && blob_describes(caller, pc) &&
		    !is_caller(jvm, walk, pc, frame->fp + LINK_BYTES + extra,
			       read_word(walk, frame->fp + SLOT_CALLER_FP)))
			return false;
		*rule = rule_by_frame_pointer();
		rule->cfa_offset += extra;
		rule->value[REGISTER_FP] -= extra;
		return true;
	}
	// C++ calls some of them too.
	*rule = rule_at_entry(0);
	if (frame->interrupted &&
	    follows_native_call(walk, return_by_size(walk, CALL_BYTES, false)))
		return true;
	if (size)
		return frame->interrupted && search(jvm, walk, size, size, true, rule);
	return CALL_BYTES && search(jvm, walk, WORD, MOST_PUSHED, false, rule);
}

// While the interpreter builds a frame or takes one down, the caller's SP is in a register. Such a
// frame is marked by having no frame pointer.
static enum step step_between_frames(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	struct frame *frame = walk_last(walk);
	const uint64_t *value = walk->registers.value;
	uint64_t sp = value[REGISTER_ENTRY_SP], fp = frame->fp;
	const struct blob *left_for = jvm_blob(jvm, value[REGISTER_EXIT_RETURN]);
	*rule = rule_at_entry(0);
	if (left_for && left_for->kind != BLOB_INTERPRETER &&
	    is_caller(jvm, walk, value[REGISTER_EXIT_RETURN], value[REGISTER_EXIT_SP], fp)) {
		rule_set(rule, REGISTER_PC, RULE_REGISTER, REGISTER_EXIT_RETURN);
		rule_set(rule, REGISTER_SP, RULE_REGISTER, REGISTER_EXIT_SP);
		frame->fp = 0;
		return STEP_CALLER;
	}
	if (sp - frame->sp > MOST_LOCALS_BYTES)
		return STEP_DECLINED;
	frame->fp = 0;
	if (fp >= frame->sp && fp < sp)
		*rule = rule_by_frame_pointer();
	else if (is_caller(jvm, walk, read_return(walk, frame->sp), sp, fp))
		*rule = rule_at_entry(0);
	else if (is_caller(jvm, walk, value[REGISTER_ENTRY_RETURN], sp, fp))
		rule_set(rule, REGISTER_PC, RULE_REGISTER, REGISTER_ENTRY_RETURN);
	else
		return STEP_FAILED;
	rule_set(rule, REGISTER_SP, RULE_REGISTER, REGISTER_ENTRY_SP);
	return STEP_CALLER;
}

// The same on a machine with a link register. It keeps the return address until the method makes a
// call, and has it again at the end.
static enum step step_between_linked_frames(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	struct frame *frame = walk_last(walk);
	uint64_t fp = frame->fp, pc = link_register(walk);
	uint64_t saved = arch_strip(slots_word(walk->capture, fp + SLOT_RETURN));
	const struct blob *caller = jvm_blob(jvm, pc);
	bool is_compiled_call = caller && caller->kind != BLOB_INTERPRETER;
	bool is_half_built = slots_bytecode(jvm, fp) - WORD == frame->sp && saved == pc &&
			     (is_compiled_call || !method_at(jvm, walk->capture, fp));
	if (fp == frame->sp || is_half_built) {
		*rule = rule_by_frame_pointer();
		caller = jvm_blob(jvm, pc = saved);
		fp = read_word(walk, fp + SLOT_CALLER_FP);
	} else if (is_compiled_call && (slots_word(walk->capture, fp + SLOT_ARGUMENTS) ||
					!method_at(jvm, walk->capture, fp))) {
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
		    (caller->kind != BLOB_COMPILED || is_caller(jvm, walk, pc, sp, fp)))
			return STEP_CALLER;
	}
	return STEP_FAILED;
}

// Once an exception has taken its frame down, the interpreter pushes the return address and looks
// for a handler. If that is in compiled code, FP may be that of any interpreted frame further out.
static bool has_thrown_to_compiled(struct jvm *jvm, struct walk *walk)
{
	const struct frame *frame = walk_last(walk);
	if (!slots_word(walk->capture, frame->fp + SLOT_ARGUMENTS))
		return false;
	uint64_t link = link_register(walk);
	if (frame->interrupted ? !link || !calls_find(walk->space, link).length
			       : walk->trace->frames.count < 2 || !frame[-1].place.module->is_elf)
		return false;
	for (uint64_t at = frame->sp; at < frame->sp + 2 * LINK_BYTES; at += WORD) {
		uint64_t pc = arch_strip(slots_word(walk->capture, at));
		const struct blob *blob = jvm_blob(jvm, pc);
		if (blob && blob_describes(blob, pc))
			return true;
	}
	return false;
}

static enum step step_in_interpreter(struct jvm *jvm, struct host *host, struct walk *walk,
				     struct rule *rule)
{
	struct frame *frame = walk_last(walk);
	enum step step = !frame->interrupted ? STEP_DECLINED
			 : CALL_BYTES        ? step_between_frames(jvm, walk, rule)
					     : step_between_linked_frames(jvm, walk, rule);
	if (step != STEP_DECLINED)
		return step;
	// A sleeper shows no registers, and the native method may not have saved this one.
	if (!registers_have(&walk->registers, REGISTER_FP)) {
		frame->fp = threads_last_java_fp(jvm, host);
		registers_set(&walk->registers, REGISTER_FP, frame->fp);
	}
	uint64_t fp = frame->fp;
	bool is_half_built =
		frame->interrupted && fp > frame->sp && slots_bytecode(jvm, fp) < frame->sp;
	const struct blob *caller =
		fp > frame->sp ? jvm_blob(jvm, read_return(walk, fp + SLOT_RETURN)) : NULL;
	bool is_frame = caller && (is_half_built || (method_at(jvm, walk->capture, fp) &&
						     !has_thrown_to_compiled(jvm, walk)));
	frame->fp = is_frame && !is_half_built ? fp : 0;
	if (!is_frame)
		return STEP_FAILED;
	// It may have moved its caller's SP: down, to make room for its arguments and locals, or up
	// over the operands that an interpreted caller is not using.
	*rule = rule_by_frame_pointer();
	if (CALL_BYTES || caller->kind != BLOB_INTERPRETER)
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
	bool found = blob->kind == BLOB_STUB ? step_in_stub(jvm, walk, blob, rule)
					     : step_in_method(jvm, walk, blob, rule);
	return found ? STEP_CALLER : STEP_FAILED;
}
