#include "daemon/unwind/trace.h"
#include "daemon/unwind/frame_pointer.h"
#include "daemon/unwind/link.h"
#include <string.h>
#include <sys/param.h>

enum {
	SPARE_BYTES = 4096
};

static void leave_out_middle(struct trace *trace)
{
	if (trace->frames.count <= DEEPEST_STACK)
		return;
	size_t half = DEEPEST_STACK / 2;
	struct frame *frames = trace->frames.items;
	trace->left_out = trace->frames.count - DEEPEST_STACK + 1;
	memmove(frames + half, frames + trace->frames.count - half, half * sizeof *frames);
	frames[half - 1] = (struct frame){ 0 };
	trace->frames.count = trace->frames.capacity = DEEPEST_STACK;
	trace->frames.items = xreallocarray(frames, DEEPEST_STACK, sizeof *frames);
}

// True if the walk has stopped for want of a register, and that has now been worked out.
static bool walk_further(struct walk *walk)
{
	enum walk_outcome outcome = walk_on(walk);
	return (outcome == WALK_NEEDS_FP && frame_pointer_recover(walk)) ||
	       (outcome == WALK_NEEDS_LINK && link_recover(walk));
}

void trace_unwind(struct trace *trace, struct space *space, struct stepper stepper,
		  const struct capture *capture)
{
	struct walk walk = { space, stepper, capture, trace, &(struct budget){ 0 } };
	walk_start(&walk, &capture->registers, true);
	while (walk_further(&walk))
		;
	// What a runtime or an unwind table has read for the first time is kept too.
	bool keeps_work = trace->link.doubt || walk.step == STEP_CALLER ||
			  (walk.site.in_table && !walk.site.needs_fp);
	trace->unfinished |= keeps_work && walk.budget->is_spent;
	link_blur(trace);
	leave_out_middle(trace);
}

void trace_unwind_saved(struct trace *trace, struct space *space, struct stepper stepper,
			const struct capture *capture)
{
	struct walk walk = { space, stepper, capture, trace, &(struct budget){ 0 } };
	walk_start(&walk, &capture->registers, false);
	while (walk_further(&walk))
		;
}

struct frame_registers trace_registers(struct space *space, struct stepper stepper,
				       const struct capture *capture)
{
	struct trace trace = { 0 };
	struct frame_registers kept = { 0 };
	struct walk walk = { space, stepper, capture, &trace, &(struct budget){ 0 }, &kept };
	walk_start(&walk, &capture->registers, true);
	while (walk_further(&walk))
		kept.items[kept.count - 1] = walk.registers;
	free(trace.frames.items);
	return kept;
}

static bool fits_moved(const struct trace *trace, const struct space *space,
		       const struct capture *capture, uint64_t distance)
{
	const struct frame *frames = trace->frames.items;
	if (!trace->complete || trace->left_out || trace->generation != space->generation ||
	    frames[0].pc != capture->registers.value[REGISTER_PC] ||
	    frames[0].sp + distance != capture->registers.value[REGISTER_SP])
		return false;
	for (size_t i = 1 + link_fits(trace, &capture->registers); i < trace->frames.count; i++) {
		uint64_t slot = frames[i - 1].return_slot, pc;
		if (!slot || !capture_word(capture, slot + distance, &pc) ||
		    arch_strip(pc) != frames[i].pc)
			return false;
	}
	return true;
}

bool trace_fits(const struct trace *trace, const struct space *space, const struct capture *capture)
{
	return fits_moved(trace, space, capture, 0);
}

bool trace_borrow(struct trace *trace, const struct trace *model, const struct space *space,
		  const struct capture *capture)
{
	if (!model->complete || model->irregular)
		return false;
	uint64_t distance = capture->registers.value[REGISTER_SP] - model->frames.items->sp;
	if (!fits_moved(model, space, capture, distance))
		return false;
	*trace = (struct trace){ trace->frames, .complete = true, .generation = model->generation,
				 .link = model->link };
	trace->frames.count = 0;
	FOR_EACH(original, &model->frames) {
		struct frame frame = *original;
		frame.sp += distance;
		frame.fp = 0;
		frame.cfa += frame.cfa ? distance : 0;
		frame.return_slot += frame.return_slot ? distance : 0;
		PUSH(&trace->frames, frame);
	}
	return true;
}

bool trace_adjust_plan(const struct trace *trace, const struct capture *capture,
		       struct capture_plan *plan)
{
	bool moved = trace->other_stack && trace->other_stack != plan->second_start;
	plan->second_start = trace->other_stack;
	if (trace->unfinished)
		return true;
	if (!trace->copy_too_short) {
		uint64_t from = trace->other_stack ? trace->other_stack : capture->ranges[0].start;
		size_t used = trace->frames.count
				      ? trace->frames.items[trace->frames.count - 1].sp - from
				      : 0;
		// It shrinks slowly, for a thread whose stack is deep only now and then.
		plan->bytes = MAX(used + SPARE_BYTES, plan->bytes - plan->bytes / 256);
		plan->bytes = MIN(MAX(plan->bytes, CAPTURE_USUAL_BYTES), CAPTURE_MOST_BYTES);
		return false;
	}
	const struct range *last = &capture->ranges[trace->other_stack ? 1 : 0];
	if (moved || last->reaches_end || last->size >= CAPTURE_MOST_BYTES)
		return moved;
	size_t wanted = 8 * MAX(last->size, CAPTURE_USUAL_BYTES);
	plan->bytes = MIN(MAX(plan->bytes, wanted), CAPTURE_MOST_BYTES);
	return true;
}
