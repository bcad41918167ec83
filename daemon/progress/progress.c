// Equal stacks prove nothing: an idle worker, a run of short jobs and one endless job all look the
// same in every sample. So each look ends in questions, which probes answer by the next look:
//
//   Is this call made again?            open_calls.c, call_watch.c     call_fact
//   Has it fetched another request?     new_work.c                     call_fact
//   Does it keep sleeping here?         homes.c                        home_fact
//   Was it woken for work?              waiting.c                      wait_fact
//   Has it slept between the samples?   awake.c                        awake_fact
//   Has it moved data?                  traffic.c, stall.c             quiet_fact
//   Has it been in this state before?   repeats.c                      repeat_fact
//   What do its system calls achieve?   retries.c                      retry_fact, stream_fact
//
// A step takes in the answers first, and then decides what to ask next. Probes cost the thread a
// little, so it gets them only while it looks stuck: a call has to last before it is watched, and
// a thread has to seem only to compute before its sockets and its states are looked at.
//
// A fact starts with the first look that showed it, and ends with the first that contradicts it.
// When an old one ends, all that were last taken are kept as an episode. A pmpd that takes over
// from another carries on with those that the counters and the stack do not contradict.
#include "daemon/progress/progress.h"
#include "common/hash.h"
#include "daemon/arch/syscalls.h"
#include "daemon/progress/packing.h"
#include "daemon/progress/step.h"

struct progress {
	struct last_look last;
	struct breakpoints breakpoints;
	struct open_calls calls;
	struct homes homes;
	struct new_work new_work;
	struct waiting waiting;
	struct endings endings;
	struct awake awake;
	struct traffic traffic;
	struct repeats repeats;
	struct retries retries;
	struct stall stall;
	int64_t costly_us; // When it last switched so often that a watch would slow it.
	int64_t episode_end_us;
	int64_t gap_start_us, gap_end_us; // Between an earlier pmpd and this one.
};

struct progress *progress_new(void)
{
	return NEW(struct progress);
}

void progress_free(struct progress *progress)
{
	if (!progress)
		return;
	endings_finish(&progress->endings, 0, NULL);
	free(progress->calls.all.items);
	stack_unref(progress->calls.stack);
	FOR_EACH(home, &progress->homes.all)
		stack_unref(home->fact.stack);
	free(progress->homes.all.items);
	stack_unref(progress->waiting.fact.stack);
	stack_unref(progress->waiting.probed);
	free(progress->repeats.states);
	free(progress);
}

uint8_t *progress_pack(struct progress *progress)
{
	AUTO(free) struct progress *all = progress;
	AUTO(free) struct open_call *calls = all->calls.all.items;
	AUTO(free) struct beginning *beginnings = all->endings.calls.items;
	struct packing packing = { 0 };
	packing_add(&packing, all, 1, sizeof *all);
	packing_add(&packing, calls, all->calls.all.count, sizeof *calls);
	packing_add(&packing, beginnings, all->endings.calls.count, sizeof *beginnings);
	return packing_finish(&packing);
}

#define UNPACK(cursor, list)                                                                       \
	do {                                                                                       \
		(list)->items = packing_take(cursor, (list)->count, sizeof *(list)->items);        \
		(list)->capacity = (list)->count;                                                  \
	} while (0)

struct progress *progress_unpack(uint8_t *packed)
{
	const uint8_t *cursor = packed;
	struct progress *progress = packing_take(&cursor, 1, sizeof *progress);
	UNPACK(&cursor, &progress->calls.all);
	UNPACK(&cursor, &progress->endings.calls);
	if (progress->waiting.fact.state)
		progress->waiting.fact.state = &progress->waiting.state;
	free(packed);
	return progress;
}

// Whether something that had held since `start_us` was worth keeping, and has not been resumed.
static bool was_dropped(const struct earlier_thread *earlier, int64_t start_us, int64_t resumed_us)
{
	return start_us && earlier->end_us - start_us >= SHORTEST_EPISODE_US &&
	       (!resumed_us || resumed_us > start_us);
}

static void resume(struct progress *progress, const struct observation *seen)
{
	const struct earlier_thread *earlier = seen->earlier;
	const struct facts *old = &earlier->facts;
	// What had only just begun says nothing about the gap, unless the thread has not run since.
	bool slept_on = seen->call && seen->counts.switches == earlier->switches;
	int64_t by_us = slept_on ? INT64_MAX : earlier->end_us - WORTH_RESUMING_US;

	FOR_EACH(call, &old->calls) {
		if (call->start_us > by_us)
			continue;
		open_calls_resume(&progress->calls, call->stack, call->depth, call->start_us);
		if (progress->calls.stack &&
		    open_calls_shared_depth(progress->calls.stack, call->stack) > 1)
			progress->calls.first_frames = call->first_frames;
	}
	// The counters tell what a sleeper did in the gap. If it got work done, it only looks the
	// same.
	int64_t cpu_us = (int64_t)(seen->counts.cpu_ns - earlier->cpu_ns) / 1000;
	bool worked = seen->state.kind == STATE_DISK ||
		      seen->probes.io_bytes != earlier->io_bytes ||
		      cpu_us * 100 > (seen->now_us - earlier->end_us) * IDLE_CPU_PERCENT;
	struct wait_fact *wait = &progress->waiting.fact;
	if (wait->stack && old->wait.stack && old->wait.start_us <= by_us &&
	    wait->stack->hash == old->wait.stack->hash &&
	    wait->state->kind == old->wait.state->kind && (slept_on || !worked)) {
		wait->start_us = old->wait.start_us;
		wait->wakes = old->wait.wakes;
		wait->met_us = old->wait.met_us;
		if (slept_on)
			open_calls_resume(&progress->calls, wait->stack, SIZE_MAX, wait->start_us);
	}
	if (old->awake.start_us && old->awake.start_us <= by_us)
		awake_resume(&progress->awake, seen);
	int64_t quiet_us = old->quiet.start_us ?: old->quiet.no_io_us;
	if (quiet_us && quiet_us <= by_us && seen->probes.io_bytes == earlier->io_bytes)
		progress->traffic.quiet_us = quiet_us;
	bool stayed_awake = progress->awake.start_us && progress->awake.start_us < earlier->end_us;
	if (old->repeat.start_us && old->repeat.start_us <= by_us && stayed_awake) {
		progress->repeats.fact = old->repeat;
		progress->repeats.first_us = old->repeat.start_us;
	}
	// It has to be found again before it holds.
	progress->retries.fact = old->retry;
	progress->retries.fact.observed_us = 0;
	progress->retries.stream = old->stream;

	progress->gap_start_us = earlier->end_us;
	progress->gap_end_us = seen->now_us;
	bool ended = was_dropped(earlier, old->wait.start_us, wait->start_us) ||
		     was_dropped(earlier, old->awake.start_us, progress->awake.start_us) ||
		     was_dropped(earlier, old->quiet.start_us, progress->traffic.quiet_us) ||
		     was_dropped(earlier, old->repeat.start_us, progress->repeats.fact.start_us);
	FOR_EACH(call, &old->calls) {
		size_t i = call->depth - 2;
		int64_t resumed_us =
			i < progress->calls.all.count ? progress->calls.all.items[i].since_us : 0;
		ended |= was_dropped(earlier, call->start_us, resumed_us);
	}
	if (ended)
		progress->episode_end_us = earlier->end_us;
}

// The innermost native call that has lasted, if the thread only computes. The longer that has gone
// on, the older a call has to be, so that a few equal samples do not change the subject.
static const struct open_call *suspect_call(const struct progress *progress, int64_t now_us)
{
	int64_t computing_us = now_us - MAX(progress->awake.start_us, progress->traffic.quiet_us);
	if (!awake_holds(&progress->awake) || computing_us < SUSPECT_AFTER_US)
		return NULL;
	int64_t age_us = MIN(MAX(computing_us / 2, SUSPECT_AFTER_US), CERTAIN_SUSPECT_US);
	const struct open_call *found = NULL;
	FOR_EACH(call, &progress->calls.all)
		if (call->pc && now_us - call->since_us >= age_us)
			found = call;
	return found;
}

// A main loop is not meant to return. But watching one costs a thread that seldom switches nothing,
// and shows whether a spin or a string of timeouts is all one call.
static size_t unsuspected_calls(struct progress *progress, struct look *look, int64_t switches_hz,
				bool costly)
{
	const struct awake *awake = &progress->awake;
	if (awake_holds(awake) && awake->counted_us &&
	    look->now_us - awake->counted_us > 2 * SUSPECT_AFTER_US)
		return 0;
	// In a thread at work only a request is worth a watch, and samples alone have to show where
	// its loop is.
	bool sleeps = awake->sleepy || look->last->asleep || look->seen->call;
	if (sleeps && switches_hz > TRAFFIC_SWITCHES_HZ) {
		size_t loop_calls = homes_loop_calls(&progress->homes, LOOP_SAMPLED);
		if (!loop_calls)
			open_calls_restart(&progress->calls, look, 0);
		return loop_calls ? loop_calls : progress->calls.all.count;
	}
	return homes_loop_calls(&progress->homes, costly ? LOOP_WATCHED : LOOP_FOUND_WORK);
}

// A runtime's frames stay the same when it specialises or compiles the code beneath them.
static uint64_t hash_place(const struct observation *seen)
{
	uint64_t hash = 0;
	for (size_t i = 0; i < seen->frame_count; i++)
		if (seen->frames[i].token)
			hash = hash_word(hash, seen->frames[i].place.address);
	return hash ?: seen->stack->hash;
}

// As retries_update() wants it.
static uint64_t place_of_loop(const struct progress *progress, const struct look *look)
{
	if (homes_is_pause(&progress->homes, look))
		return hash_place(look->seen);
	if (progress->homes.current && syscall_wait(look->seen->call->number) == WAIT_EPOLL)
		return EVENT_LOOP;
	const struct awake *awake = &progress->awake;
	return awake_holds(awake) && look->now_us - awake->start_us >= BUSY_LOOP_AFTER_US ? NO_SLEEP
											  : 0;
}

const struct probe_request *progress_step(struct progress *progress, const struct observation *seen)
{
	struct last_look *last = &progress->last;
	struct look look = {
		.seen = seen,
		.last = last,
		.now_us = seen->now_us,
		.wants_cpu = !seen->call || seen->interpreted.awaits_lock,
		.moved_data = last->at_us && seen->probes.io_bytes != last->io_bytes,
		.breakpoints = &progress->breakpoints,
	};

	// What the look and the answers show. Each part needs only those above it.
	breakpoints_collect(&look);
	size_t kept = open_calls_update(&progress->calls, &look);
	kept = call_watch_check(&progress->calls, &look, kept);
	new_work_collect(&progress->new_work, &progress->homes, &progress->calls, &look);
	if (seen->earlier) {
		kept = progress->calls.all.count;
		homes_resume(&progress->homes, seen);
	}
	progress->endings.kept = kept;
	bool revisited = homes_update(&progress->homes, &look, kept);
	if (waiting_collect(&progress->waiting, &look))
		homes_note_work(&progress->homes, progress->waiting.probed);
	waiting_update(&progress->waiting, &look, revisited);
	awake_update(&progress->awake, &look);
	traffic_update(&progress->traffic, &look, &progress->awake);
	if (seen->earlier)
		resume(progress, seen);
	const struct open_call *suspect = suspect_call(progress, seen->now_us);
	repeats_update(&progress->repeats, &look, suspect);
	stall_update(&progress->stall, &look, &progress->calls,
		     repeats_start_us(&progress->repeats));
	retries_update(&progress->retries, &look, place_of_loop(progress, &look));

	// What to ask next.
	int64_t switches = (int64_t)(seen->counts.switches - last->counts.switches);
	int64_t switches_hz =
		switches * SECOND_US / MAX(seen->now_us - last->at_us, SHORTEST_RATE_US);
	if (last->at_us && switches_hz > COSTLY_SWITCHES_HZ)
		progress->costly_us = seen->now_us;
	bool costly = progress->costly_us && seen->now_us - progress->costly_us <= COSTLY_LASTS_US;
	progress->breakpoints.request.library_sites = false;
	// A thread that is found asleep needs no watch until it shows that it wakes.
	if ((last->at_us || !seen->call) && !progress->new_work.needs_room)
		call_watch_search(&progress->calls, &look,
				  unsuspected_calls(progress, &look, switches_hz, costly));
	new_work_probe(&progress->new_work, &progress->homes, &progress->calls, &look);
	repeats_probe(&progress->repeats, &look, !progress->traffic.flowing);
	progress->breakpoints.request.quiet =
		awake_quiet_stretch(&progress->awake, progress->traffic.quiet_us);
	retries_probe(&progress->retries, &look);
	traffic_probe(&progress->traffic, &look, suspect);

	// What ends soon after a gap may only have looked like what came before it.
	bool doubtful = look.now_us - progress->gap_end_us < SHORTEST_EPISODE_US;
	int64_t end_us = doubtful ? progress->gap_start_us : look.now_us;
	if (look.ended_since_us && end_us - look.ended_since_us >= SHORTEST_EPISODE_US &&
	    !progress->episode_end_us)
		progress->episode_end_us = end_us;
	*last = (struct last_look){ seen->now_us, seen->call, look.wants_cpu, seen->counts,
				    seen->probes.io_bytes };
	return &progress->breakpoints.request;
}

void progress_count(struct progress *progress, const struct observation *seen, int64_t after_us,
		    struct durations *out)
{
	endings_update(&progress->endings, &progress->calls, &progress->waiting.fact, seen,
		       after_us, out);
}

void progress_count_exit(struct progress *progress, int64_t now_us, struct durations *out)
{
	endings_finish(&progress->endings, now_us, out);
}

void progress_note_gap(struct progress *progress, int64_t now_us)
{
	endings_note_gap(&progress->endings);
	FOR_EACH(call, &progress->calls.all)
		call->observed_us = call->observed_us ? now_us : 0;
	for (size_t slot = 0; slot < ARCH_BREAKPOINTS; slot++)
		progress->breakpoints.request.breakpoints[slot].set_us = now_us;
	progress->waiting.fact.observed_us = progress->retries.fact.observed_us = now_us;
	progress->awake.counted_us = progress->awake.counted_us ? now_us : 0;
}

static void report_running(const struct progress *progress, struct facts *out)
{
	const struct awake *awake = &progress->awake;
	const struct stall *stall = &progress->stall;
	int64_t cpu_us = (int64_t)(progress->last.counts.cpu_ns - awake->start_cpu_ns) / 1000;
	out->awake = (struct awake_fact){ awake->start_us, awake->counted_us, cpu_us,
					  awake->sleeps + awake->stops };
	int64_t quiet_us = MAX(progress->traffic.quiet_us, progress->repeats.worked_us);
	out->quiet.no_io_us = quiet_us;
	out->quiet.start_us = stall_limit(stall, quiet_us, stall->start_us);
	int64_t repeat_us =
		stall_limit(stall, repeats_start_us(&progress->repeats), stall->repeating_us);
	if (!repeat_us || repeats_are_in_doubt(&progress->repeats))
		return;
	out->repeat = progress->repeats.fact;
	out->repeat.start_us = repeat_us;
	// Interpreted frames that stay while every state comes round again are as good as watched.
	FOR_EACH(call, &out->calls)
		if (stall->interpreted && !call->observed_us && !progress->breakpoints.refused_us)
			call->observed_us = MAX(call->start_us, stall->repeating_us);
}

struct facts progress_facts(const struct progress *progress, int64_t latest_us)
{
	struct facts facts = { 0 };
	const struct wait_fact *wait = &progress->waiting.fact;
	if (wait->stack && wait->start_us <= latest_us)
		facts.wait = *wait;
	homes_report(&progress->homes, &facts);
	retries_report(&progress->retries, latest_us, &facts);
	// One sleep implies that the calls which began with it have lasted.
	bool one_sleep = progress->last.asleep && wait->stack;
	open_calls_report(&progress->calls,
			  one_sleep ? MIN(latest_us, wait->observed_us - 1) : latest_us, &facts);
	if (progress->last.wanted_cpu && awake_holds(&progress->awake) &&
	    progress->awake.start_us <= latest_us)
		report_running(progress, &facts);
	facts_keep(&facts);
	return facts;
}

int64_t progress_take_episode_end(struct progress *progress)
{
	int64_t end_us = progress->episode_end_us;
	progress->episode_end_us = 0;
	return end_us;
}

// A call has to be seen twice before it is a suspect, which at a low rate takes longer.
int64_t progress_repeat_latency_us(double rate_hz)
{
	return MAX(REPEAT_LATENCY_US, (int64_t)(2 * SECOND_US / rate_hz));
}
