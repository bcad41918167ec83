// JavaScript in Node.js. V8 runs it on the native stack, and all its code keeps a frame pointer,
// so the frames are found in the capture like any others. That is also so for the built-ins in its
// own file, which no unwind table covers.
//
// The heap is read later than the stack was copied, often by several collections of its young
// objects. Closures and contexts are young, so a frame's pointer to its function may by now lead to
// some other function. Code, bytecode and SharedFunctionInfos are old. So a frame is named from
// those: optimised code says whose it is, and for the rest a function is believed only if it owns
// the frame's bytecode.
//
// The interpreter, stubs and trampolines are left out, and their time goes to the line that needed
// them. A call of JavaScript has a token, so it gets no breakpoint: interpreted calls all share one
// call instruction, and compiled ones are moved and replaced. The native calls round them do not
// change, and those show whether the event loop turns.
#include "common/hash.h"
#include "daemon/arch/instructions.h"
#include "daemon/runtimes/provider.h"
#include "daemon/runtimes/v8/handles.h"
#include "daemon/runtimes/v8/naming.h"
#include "daemon/runtimes/v8/perf_names.h"
#include "daemon/runtimes/v8/slots.h"

#define MODULE "[javascript]"
enum {
	MOST_CACHED = 1 << 15,
	FEEDBACK_SHARED = 24,
	EDGE_INSTRUCTIONS = 10,
	MOST_PUSHED = 32 * V8_WORD, // By a built-in that has no frame.
};

struct v8 {
	struct v8_naming naming;
	struct pc_range built_ins; // In the addresses of V8's file.
	struct module *javascript;
	struct label *regexp;
	int64_t now_us; // Of the last call.
	uint64_t loop; // libuv's, or 0 until it is found.
	// Caches.
	struct map headers;
	struct map owners; // The SharedFunctionInfo that last had each bytecode.
	struct map interpreter; // The set of addresses at which interpreted frames resume.
};

// V8 maps its built-ins a second time, near its compiled code. No variables lie beside those.
static const struct mapping *find_exporter(const struct host *host, const char *symbol)
{
	const struct mapping *largest = host_find_exporter(host, "lib@(node|uv).so*", symbol);
	FOR_EACH(mapping, &host->space->mappings)
		if (largest && mapping->module == largest->module &&
		    mapping->end - mapping->start > largest->end - largest->start)
			largest = mapping;
	return largest;
}

static void *detect(struct host *host)
{
	const struct mapping *mapping = find_exporter(host, "v8dbg_SmiTag");
	struct v8_release release;
	if (!mapping || !v8_release_read(host, mapping, &release))
		return NULL;
	struct v8 *v8 = NEW(struct v8);
	v8->naming = (struct v8_naming){ { .release = release }, module_ref(mapping->module) };
	// They are over a megabyte. A PLT or OpenSSL's assembly may have no entries either.
	code_widest_gap(mapping->module->code, &v8->built_ins.start, &v8->built_ins.end);
	v8->javascript = module_named(MODULE);
	v8->regexp = label_new("[regular expression]", "[built-in]", 0);
	return v8;
}

static void forget(struct v8 *v8)
{
	v8_naming_forget(&v8->naming);
	map_clear(&v8->headers);
	map_clear(&v8->owners);
	map_clear(&v8->interpreter);
}

static void close_v8(void *self)
{
	struct v8 *v8 = self;
	forget(v8);
	v8_scripts_clear(&v8->naming.scripts);
	module_unref(v8->naming.binary);
	module_unref(v8->javascript);
	label_unref(v8->regexp);
	free(v8);
}

// Labels are on loan until the next tick.
static void begin(struct v8 *v8, struct host *host)
{
	if (v8->now_us != host->now_us &&
	    v8->naming.calls.count + v8->headers.count + v8->owners.count > MOST_CACHED)
		forget(v8);
	v8->now_us = host->now_us;
	v8->naming.heap.remote = host->remote;
}

// 0 if the frame is not yet so large.
static uint64_t read_slot(const struct capture *capture, const struct frame *frame, uint64_t slot)
{
	uint64_t value;
	return frame->sp + slot <= frame->fp && capture_word(capture, frame->fp - slot, &value)
		       ? value
		       : 0;
}

static struct v8_code find_code(struct v8 *v8, const struct host *host, uint64_t address)
{
	return v8_code_find(&v8->headers, &v8->naming.heap, host, address);
}

// The SharedFunctionInfo of what is now where the frame's function was, or 0.
static uint64_t apparent_function(const struct v8_heap *heap, const struct capture *capture,
				  const struct frame *frame)
{
	uint64_t function = read_slot(capture, frame, V8_SLOT_FUNCTION);
	if (v8_type(heap, function) < heap->release.types.function)
		return 0;
	uint64_t shared = v8_field(heap, function, heap->release.function_shared);
	return v8_type(heap, shared) == heap->release.types.shared ? shared : 0;
}

static bool has_marker(const struct capture *capture, const struct frame *frame)
{
	return !v8_is_object(read_slot(capture, frame, V8_SLOT_MARKER));
}

// Its code has no header, and a search for one would be long.
static bool is_wasm(const struct v8 *v8, const struct capture *capture, const struct frame *frame)
{
	return read_slot(capture, frame, V8_SLOT_MARKER) ==
	       2 * (uint64_t)v8->naming.heap.release.wasm_frame;
}

// Stepping. Only an interrupted frame is hard, since the frame pointer may be its caller's.

static bool is_generated(const struct v8 *v8, const struct module *module, uint64_t address)
{
	return !module->is_elf || (module == v8->naming.binary && address >= v8->built_ins.start &&
				   address < v8->built_ins.end);
}

// Whether compiled code is about to set the frame pointer, or has already restored it.
static bool is_at_edge(struct host *host, const struct v8_code *code, uint64_t pc)
{
	if (!code->offset) // A regular expression jumps from here to its prologue.
		return true;
	uint8_t bytes[EDGE_INSTRUCTIONS * 8];
	remote_read(host->remote, pc, bytes, sizeof bytes);
	uint64_t skip = 0;
	for (size_t i = 0, at = 0; i < EDGE_INSTRUCTIONS; i++) {
		struct instruction next =
			instructions_decode(bytes + at, sizeof bytes - at, pc + at);
		at += next.length;
		if (next.sets_fp || next.flow == FLOW_RETURN)
			return true;
		// A prologue may branch round a far jump, which it takes if the code was dropped.
		skip = next.flow == FLOW_BRANCH ? next.target : skip;
		bool goes_on =
			next.flow == FLOW_NEXT || next.flow == FLOW_BRANCH || skip == pc + at;
		if (!next.length || !goes_on || next.sp_effect == SP_FROM_FP ||
		    next.restores.registers[0] == REGISTER_FP)
			break;
	}
	return false;
}

// Finds the first word on the stack that points into code, and says how to return to that.
static uint64_t find_return(struct walk *walk, uint64_t most_pushed, struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	uint64_t word;
	for (uint32_t pushed = 0; pushed <= most_pushed && frame->sp + pushed < frame->fp &&
				  walk_read(walk, frame->sp + pushed, &word);
	     pushed += V8_WORD) {
		if (space_find(walk->space, word)) {
			*rule = rule_at_entry(pushed);
			return word;
		}
	}
	return 0;
}

// Where a call pushes its return address.
static enum step step_by_stack(struct v8 *v8, struct host *host, struct walk *walk,
			       struct rule *rule)
{
	const struct v8_heap *heap = &v8->naming.heap;
	const struct frame *frame = walk_last(walk);
	struct v8_code code = find_code(v8, host, frame->pc);
	if (code.tier != V8_BUILT_IN) {
		// Baseline code has built-ins to make and to leave its frame.
		bool frameless = code.tier == V8_BASELINE ? read_slot(walk->capture, frame,
								      V8_SLOT_BYTECODE) != code.data
							  : is_at_edge(host, &code, frame->pc);
		if (frameless && find_return(walk, V8_WORD, rule))
			return STEP_CALLER;
		return frameless && code.tier != V8_BASELINE ? STEP_FAILED : STEP_CALLER;
	}
	// A frame that is a built-in's may be littered with old return addresses. If it is that of
	// compiled JavaScript then this built-in has none, and its return address is near SP.
	uint64_t shared = apparent_function(heap, walk->capture, frame);
	if (has_marker(walk->capture, frame) || (shared && !v8_script_of(heap, shared)))
		return STEP_CALLER;
	struct rule frameless;
	uint64_t caller = find_return(walk, MOST_PUSHED, &frameless);
	if (caller && find_code(v8, host, caller - 1).tier != V8_BUILT_IN)
		*rule = frameless;
	return STEP_CALLER;
}

// Where a call leaves it in a register. In code that has a frame, that register is as it was saved
// in the frame, or else points to the code's own last call.
static enum step step_by_link(struct v8 *v8, struct host *host, struct walk *walk,
			      struct rule *rule)
{
	const struct frame *frame = walk_last(walk);
	uint64_t link = arch_strip(walk->registers.value[REGISTER_LINK]), saved;
	const struct mapping *mapping = space_find(walk->space, link - 1);
	if (!registers_have(&walk->registers, REGISTER_LINK) || !mapping ||
	    !walk_read(walk, frame->fp + V8_WORD, &saved))
		return STEP_FAILED;
	bool from_native = !is_generated(v8, mapping->module, link - 1 - mapping->bias);
	struct v8_code code = find_code(v8, host, frame->pc);
	struct v8_code caller = find_code(v8, host, link - 1);
	if (code.tier == V8_BUILT_IN) {
		if (link == arch_strip(saved) || (!from_native && caller.tier == V8_BUILT_IN))
			return STEP_CALLER;
	} else {
		// A regular expression has subroutines, which share its frame.
		bool in_subroutine = code.tier == V8_REGEXP && caller.object == code.object;
		if (in_subroutine || !is_at_edge(host, &code, frame->pc))
			return STEP_CALLER;
	}
	*rule = rule_at_entry(0);
	// A native caller's registers are pushed outside the frame, and SP is anywhere among them.
	return from_native ? STEP_FAILED : STEP_CALLER;
}

static enum step step(void *self, struct host *host, struct walk *walk, struct rule *rule)
{
	struct v8 *v8 = self;
	struct frame *frame = walk_last(walk);
	if (!is_generated(v8, frame->place.module, frame->place.address) || frame->fp < frame->sp)
		return STEP_DECLINED;
	begin(v8, host);
	frame->generated = true;
	*rule = rule_by_frame_pointer();
	if (is_wasm(v8, walk->capture, frame))
		return STEP_CALLER;
	if (ARCH_HAS_LINK)
		return frame->interrupted ? step_by_link(v8, host, walk, rule) : STEP_CALLER;
	// Baseline code that has called a built-in to make its frame has none yet either.
	bool shares_fp =
		walk->trace->frames.count == 2 && frame[-1].generated && frame[-1].fp == frame->fp;
	if (frame->interrupted ||
	    (shares_fp && find_code(v8, host, frame->pc - 1).tier == V8_BASELINE))
		return step_by_stack(v8, host, walk, rule);
	return STEP_CALLER;
}

// Naming.

static bool owns(const struct v8_heap *heap, uint64_t shared, uint64_t bytecode)
{
	if (v8_type(heap, shared) != heap->release.types.shared)
		return false;
	// The debugger runs a copy, which has the same positions.
	uint64_t own = v8_bytecode_of(heap, shared);
	uint64_t table = v8_field(heap, bytecode, heap->release.bytecode_positions);
	return own == bytecode || (v8_length(heap, table) &&
				   v8_field(heap, own, heap->release.bytecode_positions) == table);
}

// The SharedFunctionInfo whose bytecode this is, or 0. Bytecode does not say.
static uint64_t find_owner(struct v8 *v8, const struct capture *capture, const struct frame *frame,
			   uint64_t bytecode)
{
	const struct v8_heap *heap = &v8->naming.heap;
	uint64_t *owner = MAP_GET(&v8->owners, bytecode, uint64_t);
	if (owns(heap, *owner, bytecode))
		return *owner;
	const uint64_t candidates[] = {
		apparent_function(heap, capture, frame),
		v8_field(heap, read_slot(capture, frame, V8_SLOT_FEEDBACK), FEEDBACK_SHARED),
		v8_field(heap, read_slot(capture, frame, V8_SLOT_OFFSET), FEEDBACK_SHARED),
	};
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		if (owns(heap, candidates[i], bytecode))
			return *owner = candidates[i];
	return 0;
}

// The interpreter stores its offset in the frame only before a call.
static int64_t bytecode_offset(const struct v8_heap *heap, const struct capture *capture,
			       const struct frame *frame, uint64_t bytecode)
{
	const struct registers *registers = &capture->registers;
	const struct v8_release *release = &heap->release;
	uint64_t bias = release->bytecode_start - 1;
	if (frame->sp == registers->value[REGISTER_SP] &&
	    registers_have(registers, release->offset_register) &&
	    registers_have(registers, release->bytecode_register) &&
	    registers->value[release->bytecode_register] == bytecode) {
		uint64_t live = registers->value[release->offset_register] - bias;
		if (live < v8_length(heap, bytecode))
			return (int64_t)live;
	}
	return v8_integer(read_slot(capture, frame, V8_SLOT_OFFSET)) - (int64_t)bias;
}

// Where several slots are pushed at once, SP moves past all of them before the last are written.
static bool is_half_pushed(const struct host *host, const struct frame *frame)
{
	uint8_t bytes[ARCH_LONGEST_INSTRUCTION];
	if (!frame->interrupted || frame->fp - frame->sp > V8_SLOT_FEEDBACK ||
	    !remote_read(host->remote, frame->pc, bytes, sizeof bytes))
		return false;
	struct instruction next = instructions_decode(bytes, sizeof bytes, frame->pc);
	return next.stored.size && next.stored.base == REGISTER_SP && !next.sp_change;
}

// For a frame in a built-in, which may be the interpreter. NULL if it is to be left out, or *lost.
static const struct v8_calls *name_in_built_in(struct v8 *v8, struct host *host,
					       const struct frame *frame, bool *lost)
{
	const struct v8_heap *heap = &v8->naming.heap;
	const struct capture *capture = host->capture;
	if (has_marker(capture, frame) || (frame->cfa && frame->cfa <= frame->fp) ||
	    is_half_pushed(host, frame))
		return NULL;
	bool resumes_interpreter = MAP_FIND(&v8->interpreter, frame->pc);
	uint64_t apparent = resumes_interpreter ? 0 : apparent_function(heap, capture, frame);
	if (apparent && !v8_script_of(heap, apparent))
		return v8_name_built_in(&v8->naming, apparent);

	uint64_t bytecode = read_slot(capture, frame, V8_SLOT_BYTECODE);
	bool has_bytecode = v8_type(heap, bytecode) == heap->release.types.bytecode;
	if (!resumes_interpreter && !frame->interrupted) {
		// What looks like bytecode in a built-in's frame may be left from an earlier call.
		*lost = apparent || has_bytecode;
		if (!has_bytecode || !owns(heap, apparent, bytecode))
			return NULL;
		MAP_ADD(&v8->interpreter, frame->pc, bool);
	}
	uint64_t slot = read_slot(capture, frame, V8_SLOT_OFFSET);
	*lost = slot || resumes_interpreter; // Otherwise the frame is still being made.
	uint64_t shared = has_bytecode && slot ? find_owner(v8, capture, frame, bytecode) : 0;
	if (!shared)
		return NULL;
	// Baseline code that has jumped to a built-in has no offset.
	int64_t offset = v8_is_integer(slot) ? bytecode_offset(heap, capture, frame, bytecode)
					     : V8_ENTRY_OFFSET;
	return v8_name_bytecode(&v8->naming, host, shared, bytecode, offset);
}

// A perf map may have a name for it, if it is WebAssembly.
static bool is_stub(const struct frame *frame)
{
	return frame->generated && !frame->place.label;
}

// The calls take the place of the stubs that they called, so a native callee still has the caller
// that its return address names.
static void add_calls(struct v8 *v8, const struct frame *frame, struct label *const *labels,
		      size_t count, struct frames *out)
{
	struct frame model = *frame;
	while (out->count && is_stub(&out->items[out->count - 1])) {
		const struct frame *stub = &out->items[--out->count];
		model.pc = stub->pc;
		model.sp = stub->sp;
		model.interrupted = stub->interrupted;
	}
	for (size_t i = 0; i < count; i++) {
		struct label *label = labels[i];
		// It is the same whichever tier runs the function, and wherever in it.
		uint64_t token =
			hash_text(hash_text(HASH(frame->fp), label->function), label->file) | 1;
		// A regular expression is called from one built-in, where a breakpoint can see it.
		model.token = label == v8->regexp ? 0 : token;
		frames_add(out, &model, (struct place){ v8->javascript, label->hash, label });
	}
}

static enum expansion expand(void *self, struct host *host, const struct frame *frame,
			     struct frames *out)
{
	struct v8 *v8 = self;
	if (!frame->generated || !host->capture || is_wasm(v8, host->capture, frame))
		return EXPANSION_UNKNOWN;
	begin(v8, host);
	struct v8_code code = find_code(v8, host, frame->pc - !frame->interrupted);
	const struct v8_calls *calls = NULL;
	bool lost = true;
	switch (code.tier) {
	case V8_REGEXP:
		add_calls(v8, frame, &v8->regexp, 1, out);
		return EXPANSION_DONE;
	case V8_OPTIMISED:
		calls = v8_name_optimised(&v8->naming, host, &code);
		break;
	case V8_BASELINE: {
		uint64_t shared = find_owner(v8, host->capture, frame, code.data);
		calls = shared ? v8_name_baseline(&v8->naming, host, shared, &code) : NULL;
		break;
	}
	case V8_BUILT_IN:
		lost = false;
		calls = name_in_built_in(v8, host, frame, &lost);
		break;
	}
	if (calls)
		add_calls(v8, frame, calls->items, calls->count, out);
	else if (lost)
		return EXPANSION_LOST;
	else
		PUSH(out, *frame); // A stub, which no perf map is to name.
	return EXPANSION_DONE;
}

static bool tasks(void *self, struct host *host, struct task_sink *sink)
{
	struct v8 *v8 = self;
	const struct mapping *libuv = v8->loop ? NULL : find_exporter(host, "uv_default_loop");
	if (libuv)
		v8->loop = libuv_find_loop(host, libuv);
	return v8->loop && libuv_list_handles(host, v8->loop, sink);
}

const struct provider v8_provider = {
	.detect = detect,
	.close = close_v8,
	.step = step,
	.expand = expand,
	.module = MODULE,
	.task_noun = "handle",
	.tasks = tasks,
	.split_name = v8_split_name,
};
