#include "daemon/runtimes/hotspot/callers.h"

enum {
	FRAMES_CHECKED = 4
};

uint64_t callers_word(struct walk *walk, uint64_t address)
{
	uint64_t word;
	return walk_read(walk, address, &word) ? word : 0;
}

uint64_t callers_return(struct walk *walk, uint64_t slot)
{
	return arch_strip(callers_word(walk, slot));
}

uint64_t callers_link_register(const struct walk *walk)
{
	return ARCH_HAS_LINK && registers_have(&walk->registers, REGISTER_LINK)
		       ? arch_strip(walk->registers.value[REGISTER_LINK])
		       : 0;
}

struct method *callers_method_at(struct jvm *jvm, const struct capture *capture, uint64_t fp)
{
	// The caller's SP may lie on either side.
	if (slots_word(capture, fp + SLOT_CALLER_SP) - fp + MOST_LOCALS_BYTES >
	    2 * MOST_LOCALS_BYTES)
		return NULL;
	return methods_find(&jvm->blobs.methods, &jvm->vm, slots_word(capture, fp + SLOT_METHOD));
}

bool callers_could_be(struct jvm *jvm, struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp)
{
	for (int i = 0; i < FRAMES_CHECKED && pc != jvm->blobs.call_stub_return; i++) {
		const struct blob *blob = jvm_blob(jvm, pc);
		// A stub may be the barrier behind which a virtual thread's older frames are
		// frozen.
		if (!blob || blob->kind == BLOB_STUB || blob->kind == BLOB_WRAPPER)
			return blob && i;
		if (blob->kind == BLOB_INTERPRETER)
			return fp > sp && callers_word(walk, fp + SLOT_RETURN) &&
			       callers_method_at(jvm, walk->capture, fp);
		if (!blob_describes(blob, pc) && !blob_is_deopt_handler(blob, pc))
			return false;
		sp += blob->frame_size;
		fp = callers_word(walk, sp - LINK_BYTES + SLOT_CALLER_FP);
		pc = callers_return(walk, sp - LINK_BYTES + SLOT_RETURN);
	}
	return true;
}

uint64_t callers_return_by_shape(struct walk *walk, struct shape shape)
{
	if (ARCH_HAS_LINK && !shape.has_link)
		return callers_link_register(walk);
	return callers_return(walk, walk_last(walk)->sp + shape.size - LINK_BYTES + SLOT_RETURN);
}

const struct blob *callers_by_shape(struct jvm *jvm, struct walk *walk, struct shape shape,
				    struct rule *rule)
{
	*rule = rule_at_entry((uint32_t)(shape.size - CALL_BYTES));
	if (shape.has_link) {
		rule_set(rule, REGISTER_FP, RULE_SAVED, SLOT_CALLER_FP - LINK_BYTES);
		rule_set(rule, REGISTER_PC, RULE_SAVED, SLOT_RETURN - LINK_BYTES);
	}
	return jvm_blob(jvm, callers_return_by_shape(walk, shape));
}

bool callers_search(struct jvm *jvm, struct walk *walk, struct shape shape, uint64_t more,
		    struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	uint64_t most = shape.size + more;
	for (; shape.size <= most && !walk->trace->copy_too_short; shape.size += STACK_ALIGNMENT) {
		uint64_t sp = frame->sp + shape.size;
		uint64_t fp = shape.has_link ? callers_word(walk, sp - LINK_BYTES + SLOT_CALLER_FP)
					     : frame->fp;
		if (callers_could_be(jvm, walk, callers_return_by_shape(walk, shape), sp, fp))
			return callers_by_shape(jvm, walk, shape, rule);
	}
	return false;
}

bool callers_find_pushed(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	for (uint64_t at = frame->sp; at < frame->sp + 2 * LINK_BYTES && at != frame->fp;
	     at += sizeof at) {
		uint64_t pc = callers_return(walk, at), sp = at - at % LINK_BYTES + LINK_BYTES;
		const struct blob *caller = jvm_blob(jvm, pc);
		if (!caller || !blob_describes(caller, pc) ||
		    !callers_could_be(jvm, walk, pc, sp, frame->fp))
			continue;
		*rule = (struct rule){ (int32_t)(sp - frame->sp), REGISTER_SP };
		rule_set(rule, REGISTER_PC, RULE_SAVED, (int64_t)(at - sp));
		return true;
	}
	return false;
}
