#include "daemon/runtimes/hotspot/stubs.h"
#include "common/text.h"
#include "daemon/runtimes/hotspot/callers.h"
#include "daemon/unwind/calls.h"

enum {
	WORD = 8
};

// Whether the frame is that through which C++ or another language has called a Java method.
static bool is_entry(const struct jvm *jvm, const struct blob *blob, const struct frame *frame)
{
	return !frame->interrupted && (frame->pc == jvm->blobs.call_stub_return ||
				       text_starts_with(blob->label->function, "[upcall") ||
				       text_starts_with(blob->label->function, "[Upcall"));
}

bool stubs_is_adapter(const struct blob *blob)
{
	return blob->kind == BLOB_STUB && text_starts_with(blob->label->function, "[I2C/C2I");
}

bool stubs_is_return_barrier(struct jvm *jvm, const struct blob *blob, const struct frame *frame,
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

// In a stub that has no frame, the pointer is still that of some interpreted caller.
static bool has_frame_pointer(struct jvm *jvm, const struct walk *walk)
{
	const struct frame *frame = walk_last(walk);
	return frame->fp - frame->sp < MOST_PUSHED &&
	       !callers_method_at(jvm, walk->capture, frame->fp);
}

// Where a call pushes its return address.
static bool step_by_stack(struct jvm *jvm, struct walk *walk, const struct blob *blob,
			  struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	uint8_t code[IDIOM_BYTES];
	if (frame->interrupted && remote_read(jvm->vm.remote, frame->pc, code, sizeof code) &&
	    instructions_at_edge(code, false, rule) &&
	    jvm_blob(jvm, callers_return(walk, frame->sp + rule->cfa_offset - WORD)))
		return true;
	if (frame->interrupted && callers_search(jvm, walk, shape_at_entry(), 0, rule))
		return true;
	// The one that guards a method's entry has a word of its own below its return address.
	for (int32_t extra = 0; extra <= WORD && has_frame_pointer(jvm, walk); extra += WORD) {
		if (!jvm_blob(jvm, callers_return(walk, frame->fp + SLOT_RETURN + extra)))
			continue;
		*rule = rule_by_frame_pointer();
		rule->cfa_offset += extra;
		rule->value[REGISTER_FP] -= extra;
		return true;
	}
	// C++ calls some of them too.
	*rule = rule_at_entry(0);
	if (frame->interrupted && follows_native_call(walk, callers_return(walk, frame->sp)))
		return true;
	if (blob->frame_size)
		return frame->interrupted && callers_search(jvm, walk, shape_whole(blob), 0, rule);
	return callers_search(jvm, walk, shape_at_entry(), MOST_PUSHED - WORD, rule);
}

// Compilers record no call that cannot reach a safepoint, so such a caller is taken on trust.
static bool step_if_called(struct jvm *jvm, struct walk *walk, struct shape shape,
			   struct rule *rule)
{
	uint64_t pc = callers_return_by_shape(walk, shape);
	const struct blob *caller = callers_by_shape(jvm, walk, shape, rule);
	if (!caller)
		return follows_native_call(walk, pc);
	if (caller->kind == BLOB_INTERPRETER || blob_describes(caller, pc))
		return callers_search(jvm, walk, shape, 0, rule);
	return calls_find(walk->space, pc).length;
}

// Where a call leaves it in a register, which leads out of the stub until that makes a call itself.
static bool step_by_link(struct jvm *jvm, struct walk *walk, const struct blob *blob,
			 struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	struct shape ahead = shape_whole(blob);
	if (blob->frame_size)
		ahead = shape_at(&jvm->vm, blob, frame->pc, frame->interrupted);
	if (ahead.kind == SHAPE_CERTAIN)
		return callers_by_shape(jvm, walk, ahead, rule);

	struct shape by_fp = { frame->fp + LINK_BYTES - frame->sp, true };
	bool has_fp = has_frame_pointer(jvm, walk);
	uint64_t link = callers_link_register(walk);
	bool is_saved = has_fp && link == callers_return_by_shape(walk, by_fp);
	if (!is_saved && jvm_blob(jvm, link) != blob && space_find(walk->space, link)) {
		bool pops_all = ahead.kind == SHAPE_MAY_LEAVE && ahead.size;
		return step_if_called(jvm, walk,
				      pops_all ? ahead : shape_so_far(&jvm->vm, frame->pc), rule);
	}
	if (has_fp && (is_saved || by_fp.size <= blob->frame_size))
		return step_if_called(jvm, walk, by_fp, rule);
	if (ahead.kind == SHAPE_MAY_LEAVE && ahead.size < blob->frame_size)
		return false;
	if (blob->frame_size ? callers_search(jvm, walk, shape_whole(blob), 0, rule) ||
				       (ahead.has_link && callers_search(jvm, walk, ahead, 0, rule))
			     : callers_find_pushed(jvm, walk, rule))
		return true;
	return has_fp && step_if_called(jvm, walk, by_fp, rule);
}

bool stubs_step(struct jvm *jvm, struct walk *walk, const struct blob *blob, struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	if (is_entry(jvm, blob, frame)) {
		*rule = rule_by_frame_pointer();
		return true;
	}
	if (walk->trace->frames.count > 1 && stubs_is_return_barrier(jvm, blob, frame, frame - 1))
		return callers_search(jvm, walk, (struct shape){ LINK_BYTES, true }, MOST_PUSHED,
				      rule);
	if (blob->frame_size && !frame->interrupted &&
	    callers_search(jvm, walk, shape_whole(blob), 0, rule))
		return true;
	return ARCH_HAS_LINK ? step_by_link(jvm, walk, blob, rule)
			     : step_by_stack(jvm, walk, blob, rule);
}
