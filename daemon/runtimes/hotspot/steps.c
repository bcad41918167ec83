// Java frames are on the thread's own stack. An interpreted one has a frame pointer, and a compiled
// one a size that its blob records. That is all it takes for a frame that has made a Java call.
//
// The innermost may be anywhere: building its frame or taking it down, in a stub that has none, or
// with registers pushed for a barrier of the collector's. There the instructions around PC decide
// where they can. Failing that, a word counts as the return address only if the compiler recorded a
// call there, and the frames beyond it make sense too.
#include "daemon/runtimes/hotspot/steps.h"
#include "common/hash.h"
#include "common/text.h"
#include "daemon/arch/instructions.h"
#include "daemon/runtimes/hotspot/slots.h"
#include "daemon/runtimes/hotspot/threads.h"
#include "daemon/unwind/calls.h"

enum {
	WORD = 8,
	LINK_BYTES = 2 * WORD, // A return address and a saved frame pointer.
	LONGEST_PROLOGUE = 128,
	LONGEST_EPILOGUE = 32,
	MOST_PUSHED = 4096, // All the vector registers fit.
	MOST_LOCALS_BYTES = 1 << 16,
	FRAMES_CHECKED = 4,
};

static uint64_t word_at(const struct capture *capture, uint64_t address)
{
	uint64_t word;
	return capture_word(capture, address, &word) ? word : 0;
}

static uint64_t read_word(struct walk *walk, uint64_t address)
{
	uint64_t word;
	return walk_read(walk, address, &word) ? word : 0;
}

static struct blob *blob_of(struct jvm *jvm, uint64_t pc)
{
	return blobs_find(&jvm->blobs, &jvm->vm, pc);
}

// The method of the interpreted frame at `fp`, or NULL if that is no such frame.
static struct method *method_at(struct jvm *jvm, const struct capture *capture, uint64_t fp)
{
	if (word_at(capture, fp + SLOT_CALLER_SP) - fp > MOST_LOCALS_BYTES)
		return NULL;
	return methods_find(&jvm->blobs.methods, &jvm->vm, word_at(capture, fp + SLOT_METHOD));
}

static uint64_t bytecode_slot(const struct jvm *jvm, uint64_t fp)
{
	return fp + (jvm->vm.version == 8 ? SLOT_BYTECODE_IN_8 : SLOT_BYTECODE);
}

// Whether a Java call could return to `pc` with these registers.
static bool is_caller(struct jvm *jvm, struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp)
{
	for (int i = 0; i < FRAMES_CHECKED && pc != jvm->blobs.call_stub_return; i++) {
		const struct blob *blob = blob_of(jvm, pc);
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
		pc = read_word(walk, sp - LINK_BYTES + SLOT_RETURN);
	}
	return true;
}

// For a frame of `size` bytes, with its return address.
static struct rule rule_by_size(uint64_t size, bool saves_fp)
{
	struct rule rule = rule_at_entry((uint32_t)(size - WORD));
	if (saves_fp)
		rule_set(&rule, REGISTER_FP, RULE_SAVED, SLOT_CALLER_FP - LINK_BYTES);
	return rule;
}

static uint64_t return_by_size(struct walk *walk, uint64_t size)
{
	return read_word(walk, walk_last(walk)->sp + size - LINK_BYTES + SLOT_RETURN);
}

// Tries each size of frame from `least` to `most`.
static enum step search(struct jvm *jvm, struct walk *walk, uint64_t least, uint64_t most,
			bool saves_fp, struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	for (uint64_t size = least; size <= most && !walk->trace->copy_too_short; size += WORD) {
		uint64_t sp = frame->sp + size;
		uint64_t fp =
			saves_fp ? read_word(walk, sp - LINK_BYTES + SLOT_CALLER_FP) : frame->fp;
		if (is_caller(jvm, walk, return_by_size(walk, size), sp, fp)) {
			*rule = rule_by_size(size, saves_fp);
			return STEP_CALLER;
		}
	}
	return STEP_FAILED;
}

// For a method that was interrupted in its prologue or epilogue. False if it was not.
static bool step_at_edge(struct jvm *jvm, const struct blob *blob, uint64_t pc, struct rule *rule)
{
	uint8_t code[LONGEST_PROLOGUE];
	struct instruction next = { .length = 1 };
	int64_t pushed = 0;
	if (pc == blob->entry || (pc < blob->entry && pc < blob->frame_complete)) {
		*rule = rule_at_entry(0);
		return true;
	}
	if (pc >= blob->entry && pc < blob->frame_complete && pc - blob->entry <= sizeof code) {
		size_t size = pc - blob->entry;
		remote_read(jvm->vm.remote, blob->entry, code, size);
		bool saved_fp = false;
		for (size_t at = 0; at < size && next.length; at += next.length) {
			next = instructions_decode(code + at, size - at, 0);
			// It is pushed, or else stored just after the whole frame has been made.
			saved_fp |= pushed || next.sp_change == -WORD;
			pushed -= next.sp_change;
		}
		*rule = rule_by_size((uint64_t)pushed + WORD, saved_fp);
		return true;
	}
	remote_read(jvm->vm.remote, pc, code, LONGEST_EPILOGUE);
	for (size_t at = 0; at < LONGEST_EPILOGUE; at += next.length) {
		next = instructions_decode(code + at, LONGEST_EPILOGUE - at, 0);
		if (next.flow == FLOW_RETURN) {
			*rule = rule_by_size((uint64_t)pushed + WORD, pushed);
			return pushed >= 0;
		}
		if (!next.length || next.sp_effect != SP_ADDS ||
		    (next.flow != FLOW_NEXT && next.flow != FLOW_BRANCH))
			break;
		pushed += next.sp_change;
	}
	return false;
}

static enum step step_in_method(struct jvm *jvm, struct walk *walk, const struct blob *blob,
				struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	// The JVM's own helpers for method handles only jump on.
	if (!blob->frame_size)
		return search(jvm, walk, WORD, WORD, false, rule);
	if (frame->interrupted && step_at_edge(jvm, blob, frame->pc, rule))
		return blob_of(jvm, return_by_size(walk, (uint64_t)rule->cfa_offset)) ? STEP_CALLER
										      : STEP_FAILED;
	*rule = rule_by_size(blob->frame_size, true);
	const struct blob *caller = blob_of(jvm, return_by_size(walk, blob->frame_size));
	bool is_exact = !frame->interrupted && blob_describes(blob, frame->pc);
	if (caller && (is_exact || caller->kind == BLOB_STUB || caller->kind == BLOB_WRAPPER))
		return STEP_CALLER;
	if (!is_exact && search(jvm, walk, blob->frame_size, blob->frame_size + MOST_PUSHED, true,
				rule) == STEP_CALLER)
		return STEP_CALLER;
	return STEP_FAILED;
}

// Whether the frame is that through which C++ or another language has called a Java method.
static bool is_entry(const struct jvm *jvm, const struct blob *blob, const struct frame *frame)
{
	return !frame->interrupted && (frame->pc == jvm->blobs.call_stub_return ||
				       text_starts_with(blob->label->function, "[upcall") ||
				       text_starts_with(blob->label->function, "[Upcall"));
}

// A virtual thread gets its frames back from the heap a few at a time. The outermost of those
// returns to a stub that fetches more.
static bool is_return_barrier(struct jvm *jvm, const struct blob *blob, const struct frame *frame,
			      const struct frame *callee)
{
	const struct blob *inner = jvm->vm.version >= 21 ? blob_of(jvm, callee->pc) : NULL;
	return inner && inner->kind != BLOB_STUB && !frame->interrupted && !blob->frame_size &&
	       !is_entry(jvm, blob, frame) && strcasestr(blob->label->function, "continuation");
}

static enum step step_in_stub(struct jvm *jvm, struct walk *walk, const struct blob *blob,
			      struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	if (is_entry(jvm, blob, frame)) {
		*rule = rule_by_frame_pointer();
		return STEP_CALLER;
	}
	if (walk->trace->frames.count > 1 && is_return_barrier(jvm, blob, frame, frame - 1))
		return search(jvm, walk, LINK_BYTES, MOST_PUSHED, true, rule);
	if (blob->frame_size && !frame->interrupted &&
	    search(jvm, walk, blob->frame_size, blob->frame_size, true, rule) == STEP_CALLER)
		return STEP_CALLER;
	uint8_t code[IDIOM_BYTES];
	if (frame->interrupted && remote_read(jvm->vm.remote, frame->pc, code, sizeof code) &&
	    instructions_at_edge(code, false, rule) &&
	    blob_of(jvm, return_by_size(walk, (uint64_t)rule->cfa_offset)))
		return STEP_CALLER;
	if (frame->interrupted && search(jvm, walk, WORD, WORD, false, rule) == STEP_CALLER)
		return STEP_CALLER;
	// In a stub that has no frame, the pointer is still that of some interpreted caller. The
	// one that guards a method's entry has a word of its own below its return address.
	bool has_fp =
		frame->fp - frame->sp < MOST_PUSHED && !method_at(jvm, walk->capture, frame->fp);
	for (int32_t extra = 0; has_fp && extra <= WORD; extra += WORD) {
		if (!blob_of(jvm, read_word(walk, frame->fp + SLOT_RETURN + extra)))
			continue;
		*rule = rule_by_frame_pointer();
		rule->cfa_offset += extra;
		rule->value[REGISTER_FP] -= extra;
		return STEP_CALLER;
	}
	// C++ calls some of them too.
	uint64_t pc = return_by_size(walk, WORD);
	const struct mapping *caller = space_find(walk->space, pc);
	if (frame->interrupted && caller && caller->module->is_elf &&
	    calls_find(walk->space, pc).length) {
		*rule = rule_at_entry(0);
		return STEP_CALLER;
	}
	if (blob->frame_size)
		return frame->interrupted
			       ? search(jvm, walk, blob->frame_size, blob->frame_size, true, rule)
			       : STEP_FAILED;
	return search(jvm, walk, WORD, MOST_PUSHED, false, rule);
}

// While the interpreter builds a frame or takes one down, the caller's SP is in a register. Such a
// frame is marked by having no frame pointer.
static enum step step_between_frames(struct jvm *jvm, struct walk *walk, struct rule *rule)
{
	struct frame *frame = walk_last(walk);
	const uint64_t *value = walk->registers.value;
	uint64_t sp = value[REGISTER_ENTRY_SP], fp = frame->fp;
	const struct blob *left_for = blob_of(jvm, value[REGISTER_EXIT_RETURN]);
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
	else if (is_caller(jvm, walk, return_by_size(walk, WORD), sp, fp))
		*rule = rule_at_entry(0);
	else if (is_caller(jvm, walk, value[REGISTER_ENTRY_RETURN], sp, fp))
		rule_set(rule, REGISTER_PC, RULE_REGISTER, REGISTER_ENTRY_RETURN);
	else
		return STEP_FAILED;
	rule_set(rule, REGISTER_SP, RULE_REGISTER, REGISTER_ENTRY_SP);
	return STEP_CALLER;
}

static enum step step_in_interpreter(struct jvm *jvm, struct host *host, struct walk *walk,
				     struct rule *rule)
{
	struct frame *frame = walk_last(walk);
	enum step step = frame->interrupted ? step_between_frames(jvm, walk, rule) : STEP_DECLINED;
	if (step != STEP_DECLINED)
		return step;
	// A sleeper shows no registers, and the native method may not have saved this one.
	if (!registers_have(&walk->registers, REGISTER_FP)) {
		frame->fp = threads_last_java_fp(jvm, host);
		registers_set(&walk->registers, REGISTER_FP, frame->fp);
	}
	uint64_t fp = frame->fp;
	bool is_half_built =
		frame->interrupted && fp > frame->sp && bytecode_slot(jvm, fp) < frame->sp;
	bool is_frame = fp > frame->sp && blob_of(jvm, read_word(walk, fp + SLOT_RETURN)) &&
			(is_half_built || method_at(jvm, walk->capture, fp));
	frame->fp = is_frame && !is_half_built ? fp : 0;
	if (!is_frame)
		return STEP_FAILED;
	// It may have moved its caller's SP, to make room for its arguments and locals.
	*rule = rule_by_frame_pointer();
	rule_set(rule, REGISTER_SP, RULE_SAVED, SLOT_CALLER_SP - rule->cfa_offset);
	return STEP_CALLER;
}

enum step steps_find_caller(struct jvm *jvm, struct host *host, struct walk *walk,
			    struct rule *rule)
{
	const struct blob *blob = blob_of(jvm, walk_last(walk)->pc);
	if (!blob)
		return STEP_DECLINED;
	switch (blob->kind) {
	case BLOB_INTERPRETER:
		return step_in_interpreter(jvm, host, walk, rule);
	case BLOB_STUB:
		return step_in_stub(jvm, walk, blob, rule);
	default:
		return step_in_method(jvm, walk, blob, rule);
	}
}

// The interpreter makes every call from the same instructions. Such a call is known by the caller's
// frame and bytecode, which it stores afresh before each. That holds while the callee is replaced
// by compiled code or the other way round.
static void identify_call(struct jvm *jvm, const struct capture *capture, struct frame *frame)
{
	uint64_t return_address = word_at(capture, frame->return_slot);
	const struct blob *caller = blob_of(jvm, return_address);
	if (!caller || caller->kind != BLOB_INTERPRETER)
		return;
	uint64_t caller_fp = word_at(capture, frame->return_slot - SLOT_RETURN + SLOT_CALLER_FP);
	uint64_t bytecode = word_at(capture, bytecode_slot(jvm, caller_fp));
	// A caller whose compiled code was thrown away is returned to in another place, but only
	// once.
	frame->token = hash_word(hash_word(caller_fp, bytecode), return_address) | 1;
	frame->shares_return = true;
}

// `bytecode` is what the register for it holds, if this is the innermost frame.
static struct label *interpreted_label(struct jvm *jvm, const struct capture *capture, uint64_t fp,
				       uint64_t bytecode)
{
	struct method *method =
		methods_find(&jvm->blobs.methods, &jvm->vm, word_at(capture, fp + SLOT_METHOD));
	if (!method)
		return NULL;
	uint64_t bci = bytecode - method->code;
	if (bci >= method->code_size) {
		// JDK 8 turns the pointer into an index for the length of a collection.
		uint64_t saved = word_at(capture, bytecode_slot(jvm, fp));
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
		call.pc = word_at(capture, call.sp + blob->original_pc_offset);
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

enum expansion steps_expand(struct jvm *jvm, const struct capture *capture,
			    const struct frame *frame, struct frames *out)
{
	struct blob *blob = blob_of(jvm, frame->pc);
	if (!blob)
		return EXPANSION_UNKNOWN;
	// A stub that has called on is only glue, which would make a stack differ between tiers.
	if (blob->kind == BLOB_STUB) {
		if (frame->interrupted)
			add(jvm, frame, blob->label, out);
		else if (out->count &&
			 is_return_barrier(jvm, blob, frame, &out->items[out->count - 1]))
			add(jvm, frame, jvm_marker(jvm, "[frozen calls]"), out);
		return EXPANSION_DONE;
	}
	struct frame call = *frame;
	identify_call(jvm, capture, &call);
	if (blob->kind != BLOB_INTERPRETER)
		return add_compiled(jvm, capture, blob, call, out) ? EXPANSION_DONE
								   : EXPANSION_LOST;
	const uint64_t *registers = capture->registers.value;
	uint64_t bytecode = frame->sp == registers[REGISTER_SP] ? registers[REGISTER_BYTECODE] : 0;
	struct label *label =
		frame->fp ? interpreted_label(jvm, capture, frame->fp, bytecode) : NULL;
	call.sp = frame->fp ?: frame->sp; // Its SP moves with its operands.
	add(jvm, &call, label ?: blob->label, out);
	return EXPANSION_DONE;
}

// A chunk can be moved, so an interpreted frame has distances in words where it would have
// addresses.
bool steps_expand_frozen(struct jvm *jvm, const struct capture *chunk, struct frames *out)
{
	uint64_t link = chunk->ranges[0].start, end = link + chunk->ranges[0].size;
	uint64_t sp = link + LINK_BYTES;
	while (out->count < TASK_DEEPEST) {
		struct frame frame = { word_at(chunk, link + SLOT_RETURN), sp };
		struct blob *blob = blob_of(jvm, frame.pc);
		if (!blob)
			return false;
		uint64_t next = sp + blob->frame_size - LINK_BYTES,
			 frame_end = next + 2 * LINK_BYTES;
		if (blob->kind == BLOB_INTERPRETER) {
			next = link + word_at(chunk, link + SLOT_CALLER_FP) * WORD;
			struct label *label = interpreted_label(jvm, chunk, next, 0);
			if (!label)
				return false;
			add(jvm, &frame, label, out);
			sp = next + word_at(chunk, next + SLOT_CALLER_SP) * WORD;
			frame_end = next + (word_at(chunk, next + SLOT_LOCALS) + 1) * WORD;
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
