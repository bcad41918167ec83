#include "daemon/runtimes/hotspot/expand.h"
#include "common/hash.h"
#include "daemon/runtimes/hotspot/slots.h"
#include "daemon/runtimes/hotspot/stubs.h"

enum {
	WORD = 8
};

// The interpreter makes every call from the same instructions. Such a call is known by the caller's
// frame and bytecode, which it stores afresh before each. That holds while the callee is replaced
// by compiled code or the other way round.
static void identify_call(struct jvm *jvm, const struct capture *capture, struct frame *frame)
{
	uint64_t return_address = arch_strip(slots_word(capture, frame->return_slot));
	const struct blob *caller = jvm_blob(jvm, return_address);
	if (!caller || caller->kind != BLOB_INTERPRETER)
		return;
	uint64_t caller_fp = slots_word(capture, frame->return_slot - SLOT_RETURN + SLOT_CALLER_FP);
	uint64_t bytecode = slots_word(capture, slots_bytecode(jvm, caller_fp));
	// A caller whose compiled code was thrown away is returned to in another place, but only
	// once.
	frame->token = HASH(caller_fp, bytecode, return_address) | 1;
	frame->shares_return = true;
}

// `bytecode` is what the register for it holds, if this is the innermost frame.
static struct label *interpreted_label(struct jvm *jvm, const struct capture *capture, uint64_t fp,
				       uint64_t bytecode)
{
	struct method *method =
		methods_find(&jvm->blobs.methods, &jvm->vm, slots_word(capture, fp + SLOT_METHOD));
	if (!method)
		return NULL;
	uint64_t bci = bytecode - method->code;
	if (bci >= method->code_size) {
		// JDK 8 turns the pointer into an index for the length of a collection.
		uint64_t saved = slots_word(capture, slots_bytecode(jvm, fp));
		bci = saved < method->code_size ? saved : saved - method->code;
	}
	return bci < method->code_size || !method->code_size ? method_label(method, (uint32_t)bci)
							     : NULL;
}

static void add(const struct jvm *jvm, const struct frame *frame, struct label *label,
		struct frames *out)
{
	frames_add(out, frame, (struct place){ jvm->module, label->hash, label });
}

static bool add_compiled(struct jvm *jvm, const struct capture *capture, struct blob *blob,
			 struct frame call, struct frames *out)
{
	if (blob_is_deopt_handler(blob, call.pc) && !call.interrupted)
		call.pc = slots_word(capture, call.sp + blob->original_pc_offset);
	// A far call goes by way of a jump at the end of the method.
	uint64_t link = capture->registers.value[REGISTER_LINK];
	if (call.interrupted && call.pc >= blob->stubs && blob_describes(blob, link))
		call.pc = link;
	const struct scopes *scopes = call.pc >= blob->code && call.pc < blob->end
					      ? blobs_scopes(&jvm->blobs, &jvm->vm, blob, call.pc)
					      : NULL;
	if (!scopes)
		return false;
	FOR_EACH(scope, scopes) {
		struct frame inlined = call;
		inlined.token = scope->token;
		inlined.shares_return = false;
		add(jvm, scope->token ? &inlined : &call, scope->label, out);
	}
	return true;
}

enum expansion expand_frame(struct jvm *jvm, const struct capture *capture,
			    const struct frame *frame, struct frames *out)
{
	struct blob *blob = jvm_blob(jvm, frame->pc);
	if (!blob)
		return EXPANSION_UNKNOWN;
	// A stub that has called on is only glue, which would make a stack differ between tiers.
	if (blob->kind == BLOB_STUB) {
		if (frame->interrupted)
			add(jvm, frame, blob->label, out);
		else if (out->count &&
			 stubs_is_return_barrier(jvm, blob, frame, &out->items[out->count - 1]))
			add(jvm, frame, jvm_marker(jvm, "[frozen calls]"), out);
		return EXPANSION_DONE;
	}
	struct frame call = *frame;
	identify_call(jvm, capture, &call);
	if (blob->kind != BLOB_INTERPRETER)
		return add_compiled(jvm, capture, blob, call, out) ? EXPANSION_DONE
								   : EXPANSION_LOST;
	const uint64_t *registers = capture->registers.value;
	bool is_running = frame->sp == registers[REGISTER_SP] &&
			  !slots_word(capture, frame->fp + SLOT_ARGUMENTS);
	uint64_t bytecode = is_running ? registers[REGISTER_BYTECODE] : 0;
	struct label *label =
		frame->fp ? interpreted_label(jvm, capture, frame->fp, bytecode) : NULL;
	call.sp = frame->fp ?: frame->sp; // Its SP moves with its operands.
	add(jvm, &call, label ?: blob->label, out);
	return EXPANSION_DONE;
}

// A chunk can be moved, so an interpreted frame has distances in words where it would have
// addresses.
bool expand_frozen(struct jvm *jvm, const struct capture *chunk, struct frames *out)
{
	uint64_t link = chunk->ranges[0].start, end = link + chunk->ranges[0].size;
	uint64_t sp = link + LINK_BYTES;
	while (out->count < TASK_DEEPEST) {
		struct frame frame = { arch_strip(slots_word(chunk, link + SLOT_RETURN)), sp };
		struct blob *blob = jvm_blob(jvm, frame.pc);
		if (!blob)
			return false;
		uint64_t next = sp + blob->frame_size - LINK_BYTES,
			 frame_end = next + 2 * LINK_BYTES;
		if (blob->kind == BLOB_INTERPRETER) {
			next = link + slots_word(chunk, link + SLOT_CALLER_FP) * WORD;
			struct label *label = interpreted_label(jvm, chunk, next, 0);
			if (!label)
				return false;
			add(jvm, &frame, label, out);
			sp = next + slots_word(chunk, next + SLOT_CALLER_SP) * WORD;
			frame_end = next + (slots_word(chunk, next + SLOT_LOCALS) + 1) * WORD;
		} else {
			if (blob->kind != BLOB_STUB && !add_compiled(jvm, chunk, blob, frame, out))
				return false;
			sp = next + LINK_BYTES;
		}
		if (next <= link || next > end)
			return false;
		if (frame_end >= end)
			break;
		link = next;
	}
	return true;
}
