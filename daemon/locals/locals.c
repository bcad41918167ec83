#include "daemon/locals/locals.h"
#include "common/hash.h"
#include "daemon/locals/print.h"
#include <sys/param.h>

enum {
	MOST_COPIED_BYTES = 256 << 10,
	ARGUMENT_BYTES = 512, // That a function may have in its caller's frame.
	MOST_SCOPES = 1024,
	MOST_HASHED_BYTES = 4096,
};

// The red zone is not in a capture. What is there now is this call's only if it has not returned.
static void copy_stack(struct locals *locals, const struct sighting *seen, uint64_t end)
{
	const struct range *whole = &seen->capture->ranges[0];
	struct target *target = seen->program->target;
	if (!whole->size)
		return;
	range_resize(&locals->copy, MIN(MIN(end - whole->start, whole->size), MOST_COPIED_BYTES));
	memcpy(locals->copy.bytes, whole->bytes, locals->copy.size);
	locals->copy.start = whole->start;
	locals->red_zone_is_late = !seen->is_still;
	range_read(&locals->red_zone, target, whole->start - ARCH_RED_ZONE, ARCH_RED_ZONE);
	uint64_t slot = seen->snapshot->trace.frames.items->return_slot, then, now;
	if (!seen->is_still && !(capture_word(seen->capture, slot, &then) &&
				 target_read_all(target, slot, &now, sizeof now) && now == then))
		locals->red_zone.size = 0;
}

static const struct registers *find_registers(const struct frame_registers *all,
					      const struct frame *frame)
{
	static const struct registers unknown;
	FOR_EACH(registers, all)
		if (registers->value[REGISTER_PC] == frame->pc &&
		    registers->value[REGISTER_SP] == frame->sp)
			return registers;
	return &unknown;
}

// Returns where its part of the stack ends, or 0 if it has none. `registers` are all unknown if
// they could not be had.
static uint64_t add_frame(struct locals *locals, struct runtimes *runtimes, struct frame frame,
			  size_t depth, const struct registers *registers, bool is_still)
{
	frame.place = locals->stack->places[locals->stack->depth - depth];
	struct locals_frame kept = { frame.place, depth, .cfa = frame.cfa,
				     .bias = frame.pc - !frame.interrupted - frame.place.address };
	bool is_native = !frame.place.label && frame.place.module && frame.place.module->is_elf;
	if (is_native)
		kept.registers = *registers;
	else if (frame.interpreted)
		runtimes_read_variables(runtimes, &frame,
					(struct reading_terms){ is_still, locals->with_text },
					&kept.readings);
	for (size_t i = 0; !locals->with_text && i < kept.readings.count; i++)
		free(TAKE(kept.readings.items[i].text));
	PUSH(&locals->frames, kept);
	return kept.registers.known ? MAX(frame.cfa, frame.sp) + ARGUMENT_BYTES : 0;
}

struct locals *locals_take(const struct sighting *seen, size_t depth, size_t count, bool with_text)
{
	struct snapshot *snapshot = seen->snapshot;
	struct runtimes *runtimes = seen->program->runtimes;
	struct locals *locals = NEW(struct locals);
	*locals =
		(struct locals){ stack_ref(snapshot->stack), seen->now_us, .with_text = with_text };
	runtimes_begin(runtimes, &snapshot->runtimes, seen->now_us);
	struct frame_registers all = { 0 };
	if (snapshot->trace.frames.count)
		all = trace_registers(&seen->program->space, runtimes_stepper(runtimes),
				      seen->capture);
	uint64_t end = 0;
	for (depth = MIN(depth, locals->stack->depth); depth && count; depth--, count--) {
		const struct frame *frame =
			&snapshot->view.frames.items[snapshot->view.frames.count - depth];
		uint64_t own_end = add_frame(locals, runtimes, *frame, depth,
					     find_registers(&all, frame), seen->is_still);
		end = MAX(end, own_end);
	}
	if (end)
		copy_stack(locals, seen, end);
	free(all.items);
	return locals;
}

// A suspended task has nothing in registers.
struct locals *locals_take_task(struct program *program, const struct listed_group *group,
				int64_t now_us)
{
	struct locals *locals = NEW(struct locals);
	*locals = (struct locals){ stack_ref(group->facts.stack), now_us, .with_text = true };
	struct runtimes_thread no_thread = { 0 };
	runtimes_begin(program->runtimes, &no_thread, now_us);
	const struct frame *frames = group->frames.items;
	uint64_t end = 0;
	for (size_t i = 0; i < MIN(group->frames.count, locals->stack->depth); i++) {
		struct frame frame = frames[i];
		struct registers registers = { 0 };
		if (frame.pc)
			registers_set(&registers, REGISTER_SP, frame.sp);
		if (frame.fp)
			registers_set(&registers, REGISTER_FP, frame.fp);
		frame.cfa = frame.cfa ?: i + 1 < group->frames.count ? frames[i + 1].sp : 0;
		end = add_frame(locals, program->runtimes, frame, locals->stack->depth - i,
				&registers, true)
			      ?: end;
	}
	if (end)
		range_read(&locals->copy, program->target, frames->sp,
			   MIN(end - frames->sp, MOST_COPIED_BYTES));
	runtimes_clear_thread(&no_thread);
	return locals;
}

void locals_free(struct locals *locals)
{
	if (!locals)
		return;
	FOR_EACH(frame, &locals->frames) {
		readings_clear(&frame->readings);
		scope_unref(frame->scope);
	}
	stack_unref(locals->stack);
	free(locals->frames.items);
	free(locals->copy.bytes);
	free(locals->red_zone.bytes);
	free(locals);
}

void scopes_clear(struct scopes *scopes)
{
	MAP_EACH(struct scope *, scope, &scopes->asked)
		scope_unref(*scope);
	map_clear(&scopes->asked);
}

static struct scope *find_scope(struct scopes *scopes, struct describer describer,
				const struct place *place, bool with_members)
{
	if (scopes->asked.count == MOST_SCOPES)
		scopes_clear(scopes);
	uint64_t key[] = { place->module->hash, place->address, with_members };
	struct scope **scope = MAP_GET(&scopes->asked, key, struct scope *);
	if (!*scope) {
		*scope = scope_new(place->module, place->address, with_members);
		describer.ask(describer.context, *scope);
	}
	return scope_ref(*scope);
}

bool locals_describe(struct locals *locals, struct scopes *scopes, struct describer describer)
{
	bool all = true;
	FOR_EACH(frame, &locals->frames) {
		if (!frame->scope && frame->registers.known)
			frame->scope =
				find_scope(scopes, describer, &frame->place, locals->with_text);
		all &= !frame->scope || frame->scope->is_answered;
	}
	return all;
}

// A string or a vector changes when its elements do, though a pointer does not.
static void hash_value(struct variable_reading *reading, const struct value *value,
		       const struct scope *scope, const struct scope_type *type)
{
	struct elements all = { *value, 1, type->size };
	uint8_t bytes[MOST_HASHED_BYTES] = { 0 };
	if (type_has_elements(type))
		reading->availability = value_elements(value, 0, scope, type, &all);
	uint64_t whole = all.count * all.size;
	size_t size = all.size ? MIN(whole, sizeof bytes) : !!all.count;
	reading->availability = reading->availability ?: value_read(&all.first, 0, bytes, size);
	reading->hash = hash_bytes(HASH(all.count), bytes, size);
	reading->is_partial = size != whole;
}

static struct variable_reading read_variable(const struct value_frame *frame,
					     const struct scope *scope,
					     const struct scope_variable *variable, bool with_text)
{
	struct variable_reading reading = { xstrdup(variable->name), xstrdup(variable->inlined_at),
					    variable->line, variable->flags & VARIABLE_ARGUMENT };
	struct value value = value_find(frame, scope, variable);
	hash_value(&reading, &value, scope, scope_type(scope, variable->type));
	// A struct in pieces may have some of its members.
	bool has_some = value.is_in_memory ? !value_read(&value, 0, &(char){ 0 }, 1)
					   : memchr(value.availability, VALUE_KNOWN,
						    sizeof value.availability) != NULL;
	if (with_text && has_some)
		reading.text = print_value(scope, variable->type, &value);
	return reading;
}

void locals_read(struct locals *locals, struct target *target)
{
	FOR_EACH(frame, &locals->frames) {
		if (!frame->scope)
			continue;
		struct value_frame context = { frame->registers,
					       frame->cfa,
					       frame->bias,
					       &locals->copy,
					       &locals->red_zone,
					       locals->red_zone_is_late,
					       target };
		FOR_EACH(variable, &frame->scope->variables)
			PUSH(&frame->readings,
			     read_variable(&context, frame->scope, variable, locals->with_text));
	}
}
