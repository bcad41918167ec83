// Whether a running thread keeps coming back to exactly the same state.
//
// A state is the general registers, and the stack up to the call that has not returned. States are
// taken at one hot instruction, where a loop has the fewest. perf shows neither the vector
// registers nor the red zone, so the fact is complete only once two stops have found those equal
// too. What the loop stores elsewhere is compared as well: see capture/stores.h. If that moves on
// all the time, the loop is computing. If it does so now and then, between rounds that change
// nothing, the loop is polling and has found work.
#include "daemon/progress/step.h"

static void note_movement(struct repeats *repeats, struct look *look)
{
	look_ends(look, repeats_start_us(repeats));
	repeats->moved_us = look->now_us;
}

static void test(struct repeats *repeats, struct look *look, uint32_t state, bool idles)
{
	struct repeat_fact *fact = &repeats->fact;
	if (!repeats->states)
		repeats->states = xcalloc(REMEMBERED_STATES, sizeof *repeats->states);
	bool match = false;
	for (size_t i = 0; i < REMEMBERED_STATES; i++)
		match |= repeats->states[i] == state;
	repeats->states[repeats->tests++ % REMEMBERED_STATES] = state;
	repeats->recent = (uint16_t)(repeats->recent << 1 | match);
	repeats->misses_here = match ? 0 : repeats->misses_here + 1;
	fact->tests++;
	fact->matches += match;
	// A loop that would stay in one state has left it. A collector may do that once or twice.
	if (idles && repeats->idles && !match && ++repeats->changes_here >= ENOUGH_MATCHES)
		note_movement(repeats, look);
	repeats->idles = idles;

	int needed = fact->start_us ? (int)sizeof repeats->recent * 8 : EAGER_TESTS;
	if (!fact->start_us && __builtin_popcount(repeats->recent) >= ENOUGH_MATCHES) {
		fact->start_us = repeats->first_us;
	} else if (!repeats->recent && repeats->tests >= needed) {
		look_ends(look, fact->start_us);
		fact->start_us = 0;
		repeats->first_us = look->now_us;
	}
	// Tests come quickly while the answer is open, or seems about to change.
	bool open = fact->start_us ? !match || repeats->tests < TESTS_FOR_STORES
				   : match || repeats->tests < EAGER_TESTS;
	repeats->due_us = open ? 0 : look->now_us + SETTLED_TEST_EVERY_US;
}

// Whether a register may well hold a counter of the runtime's own at the instruction being tested.
static bool suspects_counter(const struct repeats *repeats, const struct observation *seen)
{
	if (repeats->recent)
		return false;
	if (seen->interpreted.present)
		return seen->interpreted.repeating_us && repeats->misses_here >= ENOUGH_MATCHES;
	const struct module *module = seen->frame_count ? seen->frames[0].place.module : NULL;
	return module && !module->is_elf && repeats->misses_here >= MISSES_IN_GENERATED_CODE;
}

void repeats_update(struct repeats *repeats, struct look *look, const struct open_call *call)
{
	const struct observation *seen = look->seen;
	if (!call) {
		look_ends(look, repeats->fact.start_us);
		free(repeats->states);
		*repeats = (struct repeats){ 0 };
		return;
	}
	if (!repeats->first_us)
		repeats->first_us = look->now_us;
	uint64_t hidden = seen->probes.hidden_state;
	for (size_t i = 0; hidden && i < repeats->stop_count; i++)
		repeats->fact.complete |= repeats->stops[i] == hidden;
	if (hidden && !repeats->fact.complete && repeats->stop_count < MOST_STOPS)
		repeats->stops[repeats->stop_count++] = hidden;
	if (repeats->cfa && call->cfa != repeats->cfa) {
		repeats->was_complete |= repeats->fact.complete;
		repeats->fact.complete = false;
		repeats->stop_count = 0;
		repeats->due_us = 0;
	}
	repeats->cfa = call->cfa;
	// A runtime that shows the variables themselves leaves nothing hidden.
	repeats->fact.complete |= seen->interpreted.repeating_us != 0;
	if (look->fired[BREAKPOINT_STATE])
		test(repeats, look, (uint32_t)look->fired[BREAKPOINT_STATE]->value,
		     look->fired[BREAKPOINT_STATE]->idles && !seen->interpreted.present);
	else if (seen->probes.sample_state)
		test(repeats, look, seen->probes.sample_state, false);
	if (seen->probes.movement)
		note_movement(repeats, look);
	if (seen->probes.movement == MOVEMENT_OCCASIONAL)
		repeats->worked_us = look->now_us;

	// An instruction is also no good if the thread does not come by it.
	bool is_bad_place = suspects_counter(repeats, seen);
	if (breakpoints_find(look->breakpoints, BREAKPOINT_STATE))
		is_bad_place = seen->counts.cpu_ns - repeats->probed_cpu_ns > STATE_PATIENCE_NS;
	if (is_bad_place || look->misplaced[BREAKPOINT_STATE]) {
		breakpoints_drop(look->breakpoints, BREAKPOINT_STATE);
		repeats->pc = 0;
		repeats->misses_here = repeats->changes_here = 0;
	}
}

int64_t repeats_start_us(const struct repeats *repeats)
{
	bool holds = repeats->fact.start_us &&
		     (repeats->fact.complete || repeats->stop_count < MOST_STOPS);
	return holds ? MAX(repeats->fact.start_us, repeats->moved_us) : 0;
}

bool repeats_are_in_doubt(const struct repeats *repeats)
{
	return !repeats->fact.complete && !repeats->was_complete && repeats->stop_count > 1;
}

// An interpreter's stores are its own bookkeeping.
static void probe_stores(const struct repeats *repeats, struct look *look)
{
	const struct observation *seen = look->seen;
	uint64_t *roots = look->breakpoints->request.store_roots;
	if (!repeats->pc || seen->interpreted.present) {
		roots[0] = 0;
	} else if (roots[0] != repeats->pc && (repeats->fact.start_us || repeats->idles)) {
		for (size_t i = 0; i < STORE_ROOTS; i++)
			roots[i] = i < seen->frame_count && seen->frames[i].sp < repeats->cfa
					   ? seen->frames[i].pc
					   : 0;
		roots[STORE_ROOTS - 1] = roots[0];
		roots[0] = repeats->pc;
	}
	if (roots[0] && seen->probes.store_to_try)
		breakpoints_set(look,
				(struct breakpoint){ BREAKPOINT_STORE, seen->probes.store_to_try });
	else
		breakpoints_drop(look->breakpoints, BREAKPOINT_STORE);
}

void repeats_probe(struct repeats *repeats, struct look *look, bool may_test)
{
	const struct observation *seen = look->seen;
	struct probe_request *request = &look->breakpoints->request;
	request->state_end = repeats->cfa;
	request->hidden_state = repeats_start_us(repeats) && !repeats->fact.complete;
	// Without breakpoints, the samples have to do.
	request->sample_state = repeats->cfa && look->breakpoints->refused_us;
	probe_stores(repeats, look);
	if (!repeats->cfa)
		breakpoints_drop(look->breakpoints, BREAKPOINT_STATE);
	if (!repeats->cfa || !may_test || seen->call || !seen->stack->depth ||
	    look->now_us < repeats->due_us || breakpoints_find(look->breakpoints, BREAKPOINT_STATE))
		return;
	// The wait for a runtime's lock has the time in its state.
	if (!repeats->pc && seen->interpreted.lock_contended && !seen->interpreted.evaluating)
		return;
	if (!repeats->pc)
		repeats->pc = seen->pc;
	repeats->probed_cpu_ns = seen->counts.cpu_ns;
	size_t bytes = MIN(repeats->cfa - seen->sp, CAPTURE_MOST_BYTES) + STATE_SLACK_BYTES;
	breakpoints_set(look,
			(struct breakpoint){ BREAKPOINT_STATE, repeats->pc, .stack_bytes = bytes });
}
