#include "daemon/locals/changes.h"
#include "common/clock.h"
#include "common/hash.h"
#include "common/text.h"
#include <json.h>
#include <sys/param.h>

#define LASTING_US (300 * MILLISECOND_US)
#define WORTH_STORING_US (1500 * MILLISECOND_US)
#define LONGEST_INTERVAL_US SECOND_US
#define FORGET_BUSY_US (2 * SECOND_US)
#define FORGET_SUSPECT_US MINUTE_US
enum {
	MOST_STACKS = 64,
	MOST_DEPTH = 256,
	CALLS_READ = 8, // The innermost that have lasted. A library's may be inside the loop's.
	MOST_VARIABLES = 48,
	MOST_WAITING = 16, // Looks at one stack.
	LOOKS_PER_AGE = 16, // A call that is this many ticks old is no longer looked at in each.
	// A capture that finds the stack running counts for one, and a sleep or absence against it.
	BUSY_ENOUGH = 4,
	MOST_BUSY = 16,
	IDLE_PENALTY = 3,
	STEADY_LOOKS = 8, // Before a variable is said never to change.
	// A reading that is torn may give the value of any other variable or temporary. One that
	// moves on gives this many in a row without going back to any, and after going back it
	// takes far more.
	TORN_VALUES = 6,
	TORN_PENALTY = 32,
};

struct variable {
	char *name, *inlined_at;
	bool is_argument;
	// Newest first. There are several only if readings may be torn.
	uint64_t hashes[TORN_VALUES];
	size_t hash_count;
	int new_values; // Of those readings, less any penalty.
	int64_t read_us;
	int64_t changed_us; // The last look before its last change, or 0.
	int64_t doubted_us; // The same for a difference that may have come of a torn reading.
	int64_t equal_looks, blind_looks; // Since then. It was in scope for the second, but unread.
};

struct call {
	uint64_t identity;
	int64_t seen_us, looked_us; // First, and last.
	struct variables_fact fact; // Its `end_us` is that of the last look that was read.
	struct map variables;
};

struct followed {
	VEC(struct call) calls; // Outermost first.
	VEC(struct locals *) waiting; // Oldest first.
	int64_t tick, forget_us;
	int busy;
	pid_t tid;
};

static void end_calls(struct followed *followed, size_t kept)
{
	while (followed->calls.count > kept) {
		struct call *call = &followed->calls.items[--followed->calls.count];
		MAP_EACH(struct variable, variable, &call->variables) {
			free(variable->name);
			free(variable->inlined_at);
		}
		map_clear(&call->variables);
		stack_unref(call->fact.stack);
	}
}

static void forget(struct changes *changes, struct followed *followed)
{
	end_calls(followed, 0);
	FOR_EACH(locals, &followed->waiting)
		locals_free(*locals);
	free(followed->calls.items);
	free(followed->waiting.items);
	map_remove(&changes->stacks, followed);
}

void changes_clear(struct changes *changes)
{
	MAP_EACH(struct followed, followed, &changes->stacks)
		forget(changes, followed);
	map_clear(&changes->stacks);
	scopes_clear(&changes->scopes);
}

static void follow_calls(struct followed *followed, const struct sighting *seen)
{
	const struct frames *frames = &seen->snapshot->view.frames;
	size_t depth = MIN(seen->snapshot->stack->depth, MOST_DEPTH);
	uint64_t identity = 0;
	for (size_t i = 0; i < depth; i++) {
		const struct frame *frame = &frames->items[frames->count - 1 - i];
		identity =
			frame->token
				?: hash_word(hash_word(identity, frame->cfa), i ? frame[1].pc : 0);
		if (i < followed->calls.count && followed->calls.items[i].identity == identity)
			continue;
		end_calls(followed, i);
		PUSH(&followed->calls,
		     { identity, seen->now_us, .fact = { identity, .depth = i + 1 } });
	}
	end_calls(followed, depth);
}

static bool is_due(const struct call *call, int64_t now_us)
{
	return now_us - call->looked_us >=
	       MIN((now_us - call->seen_us) / LOOKS_PER_AGE, LONGEST_INTERVAL_US);
}

static void look_if_due(struct changes *changes, struct followed *followed,
			const struct sighting *seen)
{
	size_t depth = followed->calls.count;
	while (depth && seen->now_us - followed->calls.items[depth - 1].seen_us < LASTING_US)
		depth--;
	if (!depth || followed->waiting.count == MOST_WAITING)
		return;
	size_t count = 0;
	for (size_t i = 0; i < MIN(depth, CALLS_READ); i++)
		count = is_due(&followed->calls.items[depth - 1 - i], seen->now_us) ? i + 1 : count;
	for (size_t i = 0; i < count; i++)
		followed->calls.items[depth - 1 - i].looked_us = seen->now_us;
	if (!count)
		return;
	struct locals *locals = locals_take(seen, depth, count, false);
	locals_describe(locals, &changes->scopes, changes->describer);
	PUSH(&followed->waiting, locals);
}

void changes_observe(struct changes *changes, const struct sighting *seen, int64_t tick,
		     bool wants_cpu, bool is_suspect)
{
	const struct frames *frames = &seen->snapshot->view.frames;
	if (!seen->snapshot->stack->depth)
		return;
	uint64_t key = frames->items[frames->count - 1].sp ?: (uint64_t)seen->snapshot->tid;
	struct followed *followed = MAP_FIND(&changes->stacks, key);
	if (!followed && (!(wants_cpu || is_suspect) || changes->stacks.count == MOST_STACKS))
		return;
	followed = followed ?: MAP_ADD(&changes->stacks, key, struct followed);
	bool was_away = followed->tick && tick - followed->tick > 2;
	followed->busy += wants_cpu && !was_away ? 1 : -IDLE_PENALTY;
	followed->busy = MAX(0, MIN(followed->busy, MOST_BUSY));
	followed->tick = tick;
	followed->tid = seen->snapshot->tid;
	if (wants_cpu || is_suspect)
		followed->forget_us =
			seen->now_us + (is_suspect ? FORGET_SUSPECT_US : FORGET_BUSY_US);
	follow_calls(followed, seen);
	if (is_suspect || followed->busy >= BUSY_ENOUGH)
		look_if_due(changes, followed, seen);
}

static void compare(struct variable *variable, const struct variable_reading *reading,
		    int64_t at_us)
{
	if (reading->availability) {
		variable->blind_looks++;
		return;
	}
	size_t known = 0;
	while (known < variable->hash_count && variable->hashes[known] != reading->hash)
		known++;
	bool is_new = known == variable->hash_count;
	if (!known) {
		variable->hashes[0] = reading->hash;
		variable->hash_count += is_new;
		variable->equal_looks += !reading->is_partial;
		variable->blind_looks += reading->is_partial;
	} else if (reading->may_be_torn && (!is_new || variable->new_values + 2 < TORN_VALUES)) {
		memmove(variable->hashes + 1, variable->hashes,
			MIN(known, TORN_VALUES - 1) * sizeof *variable->hashes);
		variable->hashes[0] = reading->hash;
		variable->hash_count = MIN(variable->hash_count + is_new, TORN_VALUES);
		variable->new_values = is_new ? variable->new_values + 1 : -TORN_PENALTY;
		variable->doubted_us = variable->read_us;
		variable->equal_looks = variable->blind_looks = 0;
	} else {
		*variable = (struct variable){ variable->name,
					       variable->inlined_at,
					       variable->is_argument,
					       { reading->hash },
					       1,
					       .changed_us = variable->read_us };
	}
	variable->read_us = at_us;
}

static void add_look(struct followed *followed, const struct locals *locals)
{
	FOR_EACH(frame, &locals->frames) {
		// The call may have returned while the look waited.
		if (frame->depth > followed->calls.count || !frame->readings.count)
			continue;
		struct call *call = &followed->calls.items[frame->depth - 1];
		if (call->seen_us > locals->at_us)
			continue;
		stack_unref(call->fact.stack);
		call->fact.stack = stack_ref(locals->stack);
		call->fact.start_us = call->seen_us;
		call->fact.end_us = locals->at_us;
		FOR_EACH(reading, &frame->readings) {
			uint64_t key = hash_text(hash_text(HASH(reading->line), reading->name),
						 reading->inlined_at);
			struct variable *variable = MAP_FIND(&call->variables, key);
			// Inlined calls come and go, and must not crowd out the function's own.
			if (!variable && call->variables.count <
						 MOST_VARIABLES * (*reading->inlined_at ? 2 : 3)) {
				variable = MAP_ADD(&call->variables, key, struct variable);
				*variable = (struct variable){ xstrdup(reading->name),
							       xstrdup(reading->inlined_at),
							       reading->is_argument };
			}
			if (variable)
				compare(variable, reading, locals->at_us);
		}
	}
}

// Memory outside the stack is read as it is now. If looks that had queued up were read together,
// they would all agree about it.
static void read_oldest_look(struct changes *changes, struct followed *followed,
			     struct target *target)
{
	struct locals **looks = followed->waiting.items;
	if (!followed->waiting.count ||
	    !locals_describe(*looks, &changes->scopes, changes->describer))
		return;
	locals_read(*looks, target);
	add_look(followed, *looks);
	locals_free(*looks);
	memmove(looks, looks + 1, --followed->waiting.count * sizeof(struct locals *));
}

void changes_tick(struct changes *changes, struct target *target, int64_t now_us)
{
	MAP_EACH(struct followed, followed, &changes->stacks) {
		read_oldest_look(changes, followed, target);
		if (now_us > followed->forget_us)
			forget(changes, followed);
	}
}

// A variable that optimised code seldom shows may have its one value only where it is shown.
static bool is_steady(const struct variable *variable)
{
	return variable->equal_looks >= STEADY_LOOKS &&
	       variable->equal_looks >= 3 * variable->blind_looks;
}

static json_object *time_into(const struct call *call, int64_t at_us)
{
	return at_us ? json_object_new_int64(at_us - call->fact.start_us) : NULL;
}

static void list_variables(const struct call *call, bool arguments, json_object *list)
{
	MAP_EACH(struct variable, variable, &call->variables) {
		if (variable->is_argument != arguments ||
		    (!variable->changed_us && !is_steady(variable)))
			continue;
		json_object *entry = json_object_new_array();
		json_object_array_add(entry, json_object_new_string(variable->name));
		json_object_array_add(entry, json_object_new_string(variable->inlined_at));
		json_object_array_add(entry, time_into(call, variable->changed_us));
		json_object_array_add(entry, json_object_new_boolean(is_steady(variable)));
		json_object_array_add(entry, time_into(call, variable->doubted_us));
		json_object_array_add(list, entry);
	}
}

void changes_flush(struct changes *changes, bool is_last,
		   void (*take)(void *context, const struct variables_fact *fact), void *context)
{
	MAP_EACH(struct followed, followed, &changes->stacks) {
		FOR_EACH(call, &followed->calls) {
			struct variables_fact *fact = &call->fact;
			if (fact->end_us == fact->replaces_us ||
			    (!is_last && fact->end_us - fact->start_us < WORTH_STORING_US))
				continue;
			json_object *list = json_object_new_array();
			list_variables(call, false, list);
			list_variables(call, true, list);
			fact->tid = followed->tid;
			fact->variables = (char *)json_object_to_json_string_ext(
				list, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
			if (fact->replaces_us || json_object_array_length(list)) {
				take(context, fact);
				fact->replaces_us = fact->end_us;
			}
			json_object_put(list);
		}
	}
}
