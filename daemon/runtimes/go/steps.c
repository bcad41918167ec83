#include "daemon/runtimes/go/steps.h"
#include "daemon/unwind/calls.h"
#include <runtimes.h> // From the folder of the machine that is built for.

enum {
	WORD = sizeof(uint64_t),
	G_STACK_END = 8, // cgo relies on it too.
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

enum step go_step_to_caller(struct walk *walk, const struct go_frames *frames,
			    struct go_frame frame, struct rule *rule)
{
	struct go_caller caller = go_caller_of(frame);
	*rule = rule_of(caller, frame.size);
	return caller.was_interrupted ? STEP_INTERRUPTED : STEP_CALLER;
}

// It need not be in the copy, which may have missed the goroutine's stack.
static uint64_t read_word(struct host *host, struct walk *walk, uint64_t address)
{
	uint64_t word;
	return capture_word(walk->capture, address, &word) ? word
							   : remote_word(host->remote, address);
}

// What SP was before the switch, or 0. With a link register Go may overwrite the frame pointer, and
// each function keeps SP in its own way. The right one has this function's return address under it.
static uint64_t find_old_sp(struct host *host, struct walk *walk, uint64_t function,
			    const struct g_layout *layout)
{
	struct remote *remote = host->remote;
	const struct frame *last = walk_last(walk);
	const struct registers *registers = &walk->capture->registers;
	// asmcgocall keeps the goroutine and the depth of its stack, or nothing and SP.
	uint64_t g = read_word(host, walk, last->sp),
		 depth = read_word(host, walk, last->sp + WORD);
	uint64_t from_c = g ? remote_word(remote, g + G_STACK_END) - depth : depth;
	// systemstack leaves it in the thread's goroutine.
	uint64_t scheduled = 0;
	if (layout && registers_have(registers, GO_REGISTER_G)) {
		uint64_t m =
			remote_word(remote, registers->value[GO_REGISTER_G] + layout->offsets[G_M]);
		g = remote_word(remote, m + layout->m_goroutine);
		scheduled = remote_word(remote, g + layout->offsets[G_SCHED]);
	}
	const uint64_t candidates[] = { last->fp ? last->fp + WORD : 0, from_c, last->sp,
					scheduled };
	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++)
		if (candidates[i] &&
		    calls_find(walk->space, read_word(host, walk, candidates[i])).target ==
			    function)
			return candidates[i];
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
	if (GO_HAS_LINK_REGISTER) {
		if (!frame.size)
			return go_step_to_caller(walk, frames, frame, rule);
		uint64_t sp = find_old_sp(host, walk, start_of(frames, walk_last(walk)), layout);
		host->remote->failed = false;
		fp = sp ? sp - WORD : 0;
		registers_set(&walk->registers, REGISTER_FP, fp);
		*rule = rule_of(go_caller_of(frame), true);
		rule->cfa_register = REGISTER_FP;
		rule->cfa_offset += WORD;
	}
	if (!fp)
		return STEP_FAILED;
	walk_note_stack(walk, fp);
	return STEP_SWITCHED;
}
