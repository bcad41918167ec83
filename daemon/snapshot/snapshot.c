#include "daemon/snapshot/snapshot.h"

struct program *program_new(struct target *target)
{
	struct program *program = NEW(struct program);
	program->target = program->space.target = target;
	space_load(&program->space);
	program->runtimes = runtimes_new(&program->space);
	return program;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	runtimes_free(program->runtimes);
	space_clear(&program->space);
	target_close(program->target);
	free(program);
}

static void begin(struct program *program, struct snapshot *snapshot, int64_t now_us)
{
	program->target->tid = snapshot->tid;
	runtimes_begin(program->runtimes, &snapshot->runtimes, now_us);
}

bool snapshot_prepare(struct program *program, struct snapshot *snapshot, int64_t now_us)
{
	begin(program, snapshot, now_us);
	return runtimes_prepare(program->runtimes);
}

void snapshot_note(struct program *program, struct snapshot *snapshot, int64_t now_us)
{
	begin(program, snapshot, now_us);
	runtimes_note(program->runtimes);
}

static bool passes_stale_code(struct space *space, const struct trace *trace, int64_t now_us)
{
	const struct module *checked = NULL;
	FOR_EACH(frame, &trace->frames) {
		if (frame->place.module != checked && !space_still_maps(space, frame->pc, now_us))
			return true;
		checked = frame->place.module;
	}
	return false;
}

static void unwind(struct program *program, struct trace *trace, const struct capture *capture,
		   const struct snapshot *model, int64_t now_us)
{
	struct space *space = &program->space;
	struct stepper stepper = runtimes_stepper(program->runtimes);
	bool has_model = model && &model->trace != trace;
	if (!trace_fits(trace, space, capture) &&
	    !(has_model && trace_borrow(trace, &model->trace, space, capture)))
		trace_unwind(trace, space, stepper, capture);
	if ((trace->unknown_code || passes_stale_code(space, trace, now_us)) &&
	    space_refresh(space))
		trace_unwind(trace, space, stepper, capture);
}

bool snapshot_take(struct program *program, struct snapshot *snapshot, const struct moment *moment,
		   const struct snapshot *model, int64_t now_us)
{
	struct trace *trace = &snapshot->trace;
	begin(program, snapshot, now_us);
	if (moment->capture)
		unwind(program, trace, moment->capture, model, now_us);
	else
		*trace = (struct trace){ .frames = { trace->frames.items, 0,
						     trace->frames.capacity } };
	struct stack *stack = runtimes_expand(program->runtimes, trace, moment, &snapshot->view);
	if (!stack)
		snapshot->view.frames.count = 0;
	// Thousands of threads may have the same one.
	if (stack && model && model->stack && model->stack->hash == stack->hash &&
	    model->stack->depth == stack->depth &&
	    !memcmp(model->stack->places, stack->places, stack->depth * sizeof *stack->places)) {
		stack_unref(stack);
		stack = stack_ref(model->stack);
	}
	stack_unref(snapshot->stack);
	snapshot->stack = stack ?: stack_new(NULL, 0, true);
	return stack;
}

bool snapshot_find_holder(struct program *program, struct snapshot *snapshot,
			  const struct proc_syscall *call, int64_t now_us, struct runtime_lock *out)
{
	begin(program, snapshot, now_us);
	return runtimes_find_holder(program->runtimes, &snapshot->view, call, out);
}

void snapshot_give_trace(struct snapshot *snapshot, struct snapshot *model)
{
	if (!snapshot->trace.frames.count)
		return;
	snapshot_clear(model);
	model->trace = snapshot->trace;
	model->stack = stack_ref(snapshot->stack);
	snapshot->trace = (struct trace){ 0 };
}

void snapshot_clear(struct snapshot *snapshot)
{
	stack_unref(snapshot->stack);
	free(snapshot->trace.frames.items);
	free(snapshot->view.frames.items);
	runtimes_clear_thread(&snapshot->runtimes);
	*snapshot = (struct snapshot){ snapshot->tid };
}
