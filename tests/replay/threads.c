// Plays the part of the sampler, the probes and the target.
#include "common/hash.h"
#include "common/map.h"
#include "common/text.h"
#include "daemon/arch/syscalls.h"
#include "daemon/progress/progress.h"
#include "tests/replay/replay.h"
#include "tests/unit/unit.h"
#include <inttypes.h>
#include <stdio.h>

#define RATE_HZ 19
#define BURST_EVERY_US (10 * SECOND_US)
#define BURST_US (2 * SECOND_US)

struct played {
	json_object *model;
	size_t next; // The look to come, and how much the loop has added to its time.
	int64_t shift_us, tick_us;
	struct observation seen; // The newest.
	struct proc_syscall call;
	int64_t frame, sleeps, io_bytes;

	struct progress *progress;
	struct probe_request request;
	int64_t armed_looks[ARCH_BREAKPOINTS];
	size_t values_given, states_given, hidden_given;
	struct earlier_thread earlier;
};

struct recorded_stack {
	struct stack *stack; // NULL until it is needed.
	struct frames frames;
};

struct threads {
	json_object *recording;
	const struct conditions *conditions;
	VEC(struct played) all;
	struct map stacks; // By innermost frame.
	struct map frame_by_hash;
};

struct threads *threads_new(json_object *recording, const struct conditions *conditions)
{
	struct threads *threads = NEW(struct threads);
	*threads = (struct threads){ recording, conditions };
	json_object *models = member(recording, "threads");
	assert_true(json_object_array_length(models) > 0);
	for (size_t i = 0; i < json_object_array_length(models); i++)
		PUSH(&threads->all, (struct played){ item(models, i) });
	return threads;
}

void threads_free(struct threads *threads)
{
	FOR_EACH(thread, &threads->all) {
		progress_free(thread->progress);
		facts_clear(&thread->earlier.facts);
	}
	MAP_EACH(struct recorded_stack, known, &threads->stacks) {
		stack_unref(known->stack);
		free(known->frames.items);
	}
	map_clear(&threads->stacks);
	map_clear(&threads->frame_by_hash);
	free(threads->all.items);
	free(threads);
}

static const struct recorded_stack *stack_at(struct threads *threads, int64_t innermost)
{
	// The step tells stacks apart by their addresses, so one module serves for all.
	static struct module *module;
	module = module ? module : module_named("[recorded]");
	struct recorded_stack *known = MAP_FIND(&threads->stacks, innermost);
	if (known)
		return known;
	known = MAP_ADD(&threads->stacks, innermost, struct recorded_stack);
	VEC(struct place) places = { 0 };
	json_object *rows = member(threads->recording, "frames"), *row;
	for (int64_t id = innermost; id >= 0; id = number(row, FRAME_CALLER)) {
		row = item(rows, id);
		struct frame frame = { .pc = number(row, FRAME_PC),
				       .sp = number(row, FRAME_SP),
				       .return_slot = number(row, FRAME_RETURN_SLOT),
				       .interrupted = number(row, FRAME_INTERRUPTED),
				       .place = { module, number(row, FRAME_PC) } };
		PUSH(&known->frames, frame);
		PUSH(&places, frame.place);
	}
	known->stack = stack_new(places.items, places.count, !places.count);
	free(places.items);
	if (!MAP_FIND(&threads->frame_by_hash, known->stack->hash))
		*MAP_ADD(&threads->frame_by_hash, known->stack->hash, int64_t) = innermost;
	return known;
}

// The recording may be from another machine, whose numbers differ.
static long syscall_named(const char *name)
{
	long number = 2048;
	while (number >= 0 && !text_equal(syscall_name(number), name))
		number--;
	return number;
}

// Moves on to the thread's next look, if that comes by `until_us`.
static bool advance(struct threads *threads, struct played *thread, int64_t until_us)
{
	json_object *looks = member(thread->model, "looks");
	int64_t loop_us = json_object_get_int64(member(threads->recording, "loop_us"));
	if (thread->next == json_object_array_length(looks)) {
		if (number(item(looks, thread->next - 1), LOOK_AT_US) < loop_us)
			return false; // It sleeps for ever.
		while (number(item(looks, thread->next - 1), LOOK_AT_US) >= loop_us)
			thread->next--;
		thread->shift_us +=
			json_object_get_int64(member(threads->recording, "end_us")) - loop_us;
	}
	json_object *look = item(looks, thread->next);
	if (number(look, LOOK_AT_US) + thread->shift_us > until_us)
		return false;
	thread->next++;
	thread->frame = number(look, LOOK_FRAME);
	thread->sleeps += number(look, LOOK_SLEEPS);
	thread->io_bytes += number(look, LOOK_IO_BYTES);

	json_object *state = item(member(threads->recording, "states"), number(look, LOOK_STATE));
	const struct recorded_stack *stack = stack_at(threads, thread->frame);
	const struct frame innermost =
		stack->frames.count ? stack->frames.items[0] : (struct frame){ 0 };
	struct observation *seen = &thread->seen;
	*seen = (struct observation){
		.now_us = number(look, LOOK_AT_US) + thread->shift_us,
		.counts = { .cpu_ns = seen->counts.cpu_ns + number(look, LOOK_CPU_NS),
			    .switches = seen->counts.switches + number(look, LOOK_SWITCHES) },
		.state.kind = number(state, 0),
		.call = number(state, 0) == STATE_RUNNING ? NULL : &thread->call,
		.stack = stack->stack,
		.frames = stack->frames.items,
		.frame_count = stack->frames.count,
		.complete = number(look, LOOK_COMPLETE),
		.pc = innermost.pc,
		.sp = innermost.sp,
		.probes = { .in_socket_call = number(look, LOOK_IN_SOCKET_CALL),
			    .call_result = number(look, LOOK_CALL_RESULT) },
	};
	snprintf(seen->state.syscall, sizeof seen->state.syscall, "%s", string(state, 1));
	snprintf(seen->state.wchan, sizeof seen->state.wchan, "%s", string(state, 2));
	snprintf(seen->state.object, sizeof seen->state.object, "%s", string(state, 3));
	thread->call = (struct proc_syscall){ syscall_named(seen->state.syscall),
					      { [2] = number(state, 4), number(state, 5) },
					      innermost.sp,
					      innermost.pc };
	return true;
}

// The next of a pattern in which 0 is a value that never comes again, as is any of an empty one.
static uint64_t next_hash(json_object *pattern, size_t *given, uint64_t pc)
{
	size_t length = json_object_array_length(pattern), index = (*given)++;
	uint64_t value = length ? number(pattern, index % length) : 0;
	return hash_word(hash_word(pc, value), value ? 0 : index) | 1;
}

static struct breakpoint_result answer_attempts(struct played *thread, uint64_t address)
{
	char key[32];
	snprintf(key, sizeof key, "%" PRIu64, address);
	json_object *row = member(member(member(thread->model, "rounds"), "attempts"), key);
	if (!row)
		return (struct breakpoint_result){ BREAKPOINT_SILENT };
	struct attempts *out = &thread->seen.probes.attempts;
	*out = (struct attempts){ (int)number(row, 0), { number(row, 1) }, (int)number(row, 5),
				  number(row, 6),      number(row, 7),     (int)number(row, 8),
				  (int)number(row, 9) };
	snprintf(out->failure.call, sizeof out->failure.call, "%s", string(row, 2));
	snprintf(out->failure.error, sizeof out->failure.error, "%s", string(row, 3));
	snprintf(out->failure.subject, sizeof out->failure.subject, "%s", string(row, 4));
	return (struct breakpoint_result){ BREAKPOINT_FIRED };
}

static void read_sites(json_object *sites, struct call_sites *out)
{
	for (size_t i = 0; i < json_object_array_length(sites); i++)
		call_sites_add(out, number(sites, i));
}

// Only the scenarios that turn on these have them recorded.
static void answer_rounds(struct played *thread, json_object *rounds)
{
	const struct probe_request *request = &thread->request;
	struct probe_results *out = &thread->seen.probes;
	out->looked_closely = request->look_closely;
	out->samples_see_kernel = true;
	if (request->look_closely || !thread->seen.call)
		read_sites(member(rounds, "sampled_sites"), &out->sampled_sites);
	out->has_library_sites = request->library_sites;
	if (request->library_sites) {
		read_sites(member(rounds, "attempt_sites"), &out->attempt_sites);
		out->connect_result_site =
			json_object_get_int64(member(rounds, "connect_result_site"));
	}
	json_object *movements = member(rounds, "movements");
	size_t count = json_object_array_length(movements);
	for (size_t slot = 0; count && slot < ARCH_BREAKPOINTS; slot++) {
		if (request->breakpoints[slot].use != BREAKPOINT_STATE)
			continue;
		json_object *row = item(movements, thread->states_given % count);
		out->movement = request->store_roots[0] ? number(row, 0) : MOVEMENT_NONE;
		out->breakpoints[slot].idles = number(row, 1);
	}
}

static struct breakpoint_result answer_breakpoint(struct played *thread, size_t slot)
{
	const struct breakpoint *breakpoint = &thread->request.breakpoints[slot];
	if (breakpoint->use == BREAKPOINT_STATE)
		return (struct breakpoint_result){
			BREAKPOINT_FIRED,
			(uint32_t)next_hash(member(thread->model, "states"), &thread->states_given,
					    breakpoint->address)
		};
	if (breakpoint->use == BREAKPOINT_ATTEMPTS)
		return answer_attempts(thread, breakpoint->address);
	char key[32];
	snprintf(key, sizeof key, "%s %" PRIu64,
		 breakpoint->use == BREAKPOINT_CALL   ? "call"
		 : breakpoint->use == BREAKPOINT_WAKE ? "wake"
						      : "socket",
		 breakpoint->address);
	json_object *model = member(member(thread->model, "breakpoints"), key);
	// The search for socket calls ends only when it has found one.
	if (!model && breakpoint->use != BREAKPOINT_SOCKET)
		fail_msg("the recording cannot answer '%s'; make it again with record.py", key);
	int64_t every = model ? number(model, 0) : 0;
	if (every <= 0 || ++thread->armed_looks[slot] < every)
		return (struct breakpoint_result){ every < 0 ? BREAKPOINT_NO_PLACE
							     : BREAKPOINT_SILENT };
	size_t values = json_object_array_length(model) - 1;
	return (struct breakpoint_result){ BREAKPOINT_FIRED,
					   number(model, 1 + thread->values_given++ % values) };
}

static void answer(const struct conditions *conditions, struct played *thread)
{
	const struct probe_request *request = &thread->request;
	struct probe_results *out = &thread->seen.probes;
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++)
		if (request->breakpoints[slot].use)
			out->breakpoints[slot] =
				conditions->no_perf
					? (struct breakpoint_result){ BREAKPOINT_REFUSED }
					: answer_breakpoint(thread, slot);
	out->io_bytes = thread->io_bytes;
	out->has_switches = request->voluntary_switches;
	out->voluntary_switches = request->voluntary_switches ? thread->sleeps : 0;
	if (request->sample_state && !thread->seen.call)
		out->sample_state = next_hash(member(thread->model, "states"),
					      &thread->states_given, thread->seen.pc);
	if (request->hidden_state && !conditions->no_stops)
		out->hidden_state =
			next_hash(member(thread->model, "hidden"), &thread->hidden_given, 0);
	if (request->library_sites)
		read_sites(member(thread->model, "socket_sites"), &out->socket_sites);
	if (member(thread->model, "rounds") && !conditions->no_perf)
		answer_rounds(thread, member(thread->model, "rounds"));
}

static void step(const struct conditions *conditions, struct played *thread)
{
	thread->seen.earlier = NULL;
	if (!thread->progress) {
		thread->progress = progress_new();
		thread->seen.earlier = thread->earlier.end_us ? &thread->earlier : NULL;
		thread->request =
			(struct probe_request){ .voluntary_switches = thread->seen.earlier };
		memset(thread->seen.probes.breakpoints, 0, sizeof thread->seen.probes.breakpoints);
	}
	answer(conditions, thread);
	const struct probe_request *request = progress_step(thread->progress, &thread->seen);
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++)
		if (thread->seen.probes.breakpoints[slot].outcome ||
		    request->breakpoints[slot].address != thread->request.breakpoints[slot].address)
			thread->armed_looks[slot] = 0;
	thread->request = *request;
}

// Ends the pmpd of the last burst, lets the thread go on unseen, and starts another.
static void skip_to(struct threads *threads, struct played *thread, int64_t start_us)
{
	facts_clear(&thread->earlier.facts);
	thread->earlier = (struct earlier_thread){
		.end_us = start_us + BURST_US - BURST_EVERY_US,
		.cpu_ns = thread->seen.counts.cpu_ns,
		.switches = thread->seen.counts.switches,
		.io_bytes = thread->io_bytes,
		.facts = progress_facts(thread->progress, start_us),
	};
	progress_free(TAKE(thread->progress));
	while (advance(threads, thread, start_us))
		;
	thread->seen.now_us = start_us;
	step(threads->conditions, thread);
}

// Each tick gets only the newest look, and breakpoints have had the time of those before it.
static void play_slowly(struct threads *threads, struct played *thread, int64_t until_us)
{
	int64_t tick_us = threads->conditions->tick_us;
	for (; thread->tick_us + tick_us <= until_us; thread->tick_us += tick_us) {
		int64_t looks = 0;
		while (advance(threads, thread, thread->tick_us + tick_us))
			looks++;
		if (!looks)
			continue;
		for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++)
			thread->armed_looks[slot] += looks - 1;
		thread->seen.now_us = thread->tick_us + tick_us;
		step(threads->conditions, thread);
	}
}

static const struct stack *judged_stack(struct threads *threads, struct judge *judge,
					const struct stack *stack)
{
	const int64_t *frame = MAP_FIND(&threads->frame_by_hash, stack->hash);
	return judge_stack(judge, *frame);
}

static const struct state *judged_state(struct judge *judge, const struct state *state)
{
	return judge_state(judge, state_kind_name(state->kind), state->syscall, state->wchan,
			   state->object);
}

static void hand_over(struct threads *threads, const struct played *thread, int64_t at_us,
		      struct judge *judge)
{
	struct facts own = progress_facts(thread->progress, at_us);
	struct facts facts = {
		.wait = own.wait, own.awake, own.quiet, own.repeat, .retry = own.retry, own.stream
	};
	if (own.wait.start_us) {
		facts.wait.stack = judged_stack(threads, judge, own.wait.stack);
		facts.wait.state = judged_state(judge, own.wait.state);
	}
	FOR_EACH(call, &own.calls) {
		struct call_fact fact = *call;
		fact.stack = judged_stack(threads, judge, call->stack);
		PUSH(&facts.calls, fact);
	}
	FOR_EACH(home, &own.homes) {
		struct home_fact fact = *home;
		fact.stack = judged_stack(threads, judge, home->stack);
		fact.state = judged_state(judge, home->state);
		PUSH(&facts.homes, fact);
	}
	facts_clear(&own);
	int64_t tick_us = threads->conditions->tick_us;
	double rate_hz = tick_us ? (double)SECOND_US / (double)tick_us : RATE_HZ;
	judge_add(judge, thread->model, judge_stack(judge, thread->frame),
		  judged_state(judge, &thread->seen.state), facts,
		  progress_repeat_latency_us(rate_hz), at_us);
}

void threads_play(struct threads *threads, int64_t at_us, struct judge *judge)
{
	FOR_EACH(thread, &threads->all) {
		if (threads->conditions->in_bursts && thread->progress)
			skip_to(threads, thread, at_us - BURST_US);
		if (threads->conditions->tick_us)
			play_slowly(threads, thread, at_us);
		else
			while (advance(threads, thread, at_us))
				step(threads->conditions, thread);
		hand_over(threads, thread, at_us, judge);
	}
}
