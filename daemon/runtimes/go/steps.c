#include "daemon/runtimes/go/steps.h"
#include "daemon/unwind/calls.h"
#include <runtimes.h> // From the folder of the machine that is built for.

enum {
	WORD = sizeof(uint64_t),
	G_STACK_END = 8, // cgo relies on it too.
	LONGEST_CALLER = 8192,
};

// A function that has a frame saves its caller's frame pointer, and no other register.
static struct rule rule_of(struct go_caller caller, bool has_frame)
{
	struct rule rule = rule_by_frame_pointer();
	rule.cfa_register = REGISTER_SP;
	rule.cfa_offset = (int32_t)caller.sp;
	if (caller.pc == GO_NOT_SAVED)
		rule_set(&rule, REGISTER_PC, RULE_REGISTER, REGISTER_LINK);
	else
		rule_set(&rule, REGISTER_PC, RULE_SAVED, caller.pc - rule.cfa_offset);
	if (caller.link != GO_NOT_SAVED)
		rule_set(&rule, REGISTER_LINK, RULE_SAVED, caller.link - rule.cfa_offset);
	rule_set(&rule, REGISTER_FP, has_frame ? RULE_SAVED : RULE_USUAL,
		 rule.value[REGISTER_PC] - WORD);
	return rule;
}

static uint64_t start_of(const struct go_frames *frames, const struct frame *frame)
{
	return go_frames_function(frames, frame->place.address).start + go_bias(frame);
}

// Works out the return address of the walk's last frame from `outer`, its caller's own, which
// follows a call that names that caller. `function` is 0 if it does not call this one.
static struct link_evidence find_link(const struct walk *walk, const struct go_frames *frames,
				      uint64_t outer, uint64_t *link)
{
	uint64_t bias = go_bias(walk_last(walk)), callee = start_of(frames, walk_last(walk));
	struct go_range caller =
		go_frames_function(frames, calls_find(walk->space, outer).target - bias);
	struct link_evidence found = { 0 };
	uint8_t code[LONGEST_CALLER];
	size_t size = caller.end - caller.start;
	uint64_t start = caller.start + bias;
	if (!size || size > sizeof code || !space_read_code(walk->space, start, code, size))
		return found;
	struct instruction next = { .length = 1 };
	for (size_t at = 0; next.length; at += next.length) {
		next = instructions_decode(code + at, size - at, start + at);
		if (next.flow != FLOW_CALL || next.target != callee)
			continue;
		found.doubt = found.function ? LINK_WHICH_CALL : LINK_CERTAIN;
		found.function = start;
		*link = start + at + next.length;
	}
	return found;
}

// The kernel does not show a sleeper's link register. A leaf's SP points to its caller's return
// address, so Go needs none of the walk's costly search.
static void recover_link(struct walk *walk, const struct go_frames *frames)
{
	uint64_t outer, link = 0;
	if (walk_read(walk, walk_last(walk)->sp, &outer))
		walk->trace->link = find_link(walk, frames, outer, &link);
	if (link)
		registers_set(&walk->registers, REGISTER_LINK, link);
}

enum step go_step_to_caller(struct walk *walk, const struct go_frames *frames,
			    struct go_frame frame, struct rule *rule)
{
	struct go_caller caller = go_caller_of(frame);
	*rule = rule_of(caller, frame.size);
	if (caller.pc == GO_NOT_SAVED && walk->trace->frames.count == 1 &&
	    !registers_have(&walk->registers, REGISTER_LINK))
		recover_link(walk, frames);
	return caller.was_interrupted ? STEP_INTERRUPTED : STEP_CALLER;
}

// It need not be in the copy, which may have missed the goroutine's stack.
static uint64_t read_word(struct host *host, struct walk *walk, uint64_t address)
{
	uint64_t word;
	return capture_word(walk->capture, address, &word) ? word
							   : remote_word(host->remote, address);
}

// asmcgocall keeps the goroutine and the depth of its stack, or nothing and SP.
static uint64_t sp_before_c(struct host *host, struct walk *walk)
{
	uint64_t sp = walk_last(walk)->sp;
	uint64_t g = read_word(host, walk, sp), depth = read_word(host, walk, sp + WORD);
	return g ? remote_word(host->remote, g + G_STACK_END) - depth : depth;
}

// systemstack leaves it in the thread's goroutine. That may have moved on since the capture, so its
// argument has to be the function that the walk has come out of.
static uint64_t sp_in_goroutine(struct host *host, struct walk *walk,
				const struct go_frames *frames, struct go_frame frame,
				const struct g_layout *layout)
{
	struct remote *remote = host->remote;
	const struct registers *registers = &walk->capture->registers;
	if (!layout || !registers_have(registers, GO_REGISTER_G) || walk->trace->frames.count < 2)
		return 0;
	uint64_t m = remote_word(remote, registers->value[GO_REGISTER_G] + layout->offsets[G_M]);
	uint64_t g = remote_word(remote, m + layout->m_goroutine);
	uint64_t sp = remote_word(remote, g + layout->offsets[G_SCHED]);
	uint64_t closure = read_word(host, walk, sp + frame.size + WORD);
	return read_word(host, walk, closure) == start_of(frames, walk_last(walk) - 1) ? sp : 0;
}

// What SP was before the switch, or 0. With a link register Go may overwrite the frame pointer, and
// each function keeps SP in its own way. The right one points to this function's return address.
static uint64_t find_old_sp(struct host *host, struct walk *walk, const struct go_frames *frames,
			    struct go_frame frame, const struct g_layout *layout)
{
	const struct frame *last = walk_last(walk);
	const uint64_t candidates[] = { last->fp ? last->fp + WORD : 0, sp_before_c(host, walk),
					last->sp,
					sp_in_goroutine(host, walk, frames, frame, layout) };
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		uint64_t caller = candidates[i] ? read_word(host, walk, candidates[i]) : 0;
		if (caller && calls_find(walk->space, caller).target == start_of(frames, last))
			return candidates[i];
	}
	return 0;
}

// Go runs its own runtime, C and the vdso on the thread's stack. The frame pointer leads back to
// the goroutine's.
enum step go_step_to_goroutine(struct host *host, struct walk *walk, const struct go_frames *frames,
			       struct go_frame frame, const struct g_layout *layout,
			       struct rule *rule)
{
	uint64_t fp = walk_last(walk)->fp;
	*rule = rule_by_frame_pointer();
	if (ARCH_HAS_LINK) {
		if (!frame.size)
			return go_step_to_caller(walk, frames, frame, rule);
		uint64_t sp = find_old_sp(host, walk, frames, frame, layout), link = 0;
		struct go_caller caller = go_caller_of(frame);
		// The innermost frame keeps its caller's FP below SP, where the copy does not
		// reach.
		if (walk->trace->frames.count > 1 && fp + WORD == walk_last(walk)[-1].sp)
			fp = 0;
		// time.Now reads two clocks, so this return address changes too often to be copied.
		if (!sp && fp &&
		    find_link(walk, frames, read_word(host, walk, fp + WORD + frame.size), &link)
				    .doubt == LINK_CERTAIN) {
			registers_set(&walk->registers, REGISTER_LINK, link);
			caller.pc = GO_NOT_SAVED;
		} else {
			fp = sp ? sp - WORD : 0;
		}
		host->remote->failed = false;
		registers_set(&walk->registers, REGISTER_FP, fp);
		*rule = rule_of(caller, caller.pc != GO_NOT_SAVED);
		rule->cfa_register = REGISTER_FP;
		rule->cfa_offset += WORD;
	}
	if (!fp)
		return STEP_FAILED;
	walk_note_stack(walk, fp);
	return STEP_SWITCHED;
}
