#include "daemon/locals/locals.h"
#include "common/hash.h"
#include "daemon/locals/print.h"
#include <sys/param.h>

enum {
	MOST_COPIED_BYTES = 256 << 10,
	ARGUMENT_BYTES = 512, // That a function may have in its caller's frame.
	MOST_SCOPES = 1024,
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

static bool find_registers(const struct frame_registers *all, const struct frame *frame,
			   struct registers *out)
{
	FOR_EACH(registers, all) {
		if (registers->value[REGISTER_PC] == frame->pc &&
		    registers->value[REGISTER_SP] == frame->sp) {
			*out = *registers;
			return true;
		}
	}
	return false;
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
		struct locals_frame kept = { locals->stack->places[locals->stack->depth - depth],
					     depth, .cfa = frame->cfa };
		kept.bias = frame->pc - !frame->interrupted - kept.place.address;
		if (frame->interpreted)
			runtimes_read_variables(runtimes, frame, seen->is_still, &kept.readings);
		else if (!kept.place.label && kept.place.module && kept.place.module->is_elf &&
			 find_registers(&all, frame, &kept.registers))
			end = MAX(end, MAX(frame->cfa, frame->sp) + ARGUMENT_BYTES);
		else
			continue;
		for (size_t i = 0; !with_text && i < kept.readings.count; i++)
			free(TAKE(kept.readings.items[i].text));
		PUSH(&locals->frames, kept);
	}
	if (end)
		copy_stack(locals, seen, end);
	free(all.items);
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

static struct variable_reading read_variable(const struct value_frame *frame,
					     const struct scope *scope,
					     const struct scope_variable *variable, bool with_text)
{
	struct variable_reading reading = { xstrdup(variable->name), xstrdup(variable->inlined_at),
					    variable->line, variable->flags & VARIABLE_ARGUMENT };
	struct value value = value_find(frame, scope, variable);
	const struct scope_type *type = scope_type(scope, variable->type);
	uint8_t bytes[VALUE_MOST_BYTES] = { 0 };
	size_t size = MAX(MIN(type->size, sizeof bytes), 1);
	reading.availability = value_read(&value, 0, bytes, size);
	reading.hash = hash_bytes(0, bytes, size);
	reading.is_partial = size != type->size;
	// A struct in pieces may have some of its members.
	bool has_some = !reading.availability ||
			(!value.is_in_memory && memchr(value.availability, VALUE_KNOWN, size));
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
