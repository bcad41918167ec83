// Whether a thread that runs an interpreter has gone on to another request.
//
// A worker with a backlog never sleeps at home, its calls cannot be watched, and every sample may
// show the same frames. But it has to fetch each request. So while it stays away from home, a
// breakpoint waits at one source of work after another: the call that it used to sleep in, and the
// C library's functions that accept a connection. If one of those gives it something, its
// interpreted calls start afresh.
//
// Where an accept returns to is learned from a breakpoint on its start. That one call is taken to
// have succeeded, since the next may be a long request away.
#include "daemon/progress/step.h"

enum {
	HIGHEST_ERROR = 4095
};

// The index of the outermost interpreted call from `index` on, or the count.
static size_t first_interpreted(const struct open_calls *calls, size_t index)
{
	while (index < calls->all.count && calls->all.items[index].pc)
		index++;
	return MIN(index, calls->all.count);
}

static bool brought_work(const struct new_work *work, const struct homes *homes,
			 const struct breakpoint_result *fired)
{
	// A result may be a pointer, or an int that leaves half of the register as it likes.
	if ((int32_t)fired->value <= 0 && (int32_t)fired->value >= -HIGHEST_ERROR)
		return false;
	// A request may make the same call as its loop does, but from another depth of the stack.
	FOR_EACH(home, &homes->all)
		if (home->pc == work->address && home->sp == fired->sp)
			return true;
	return work->address == work->accept_return;
}

void new_work_collect(struct new_work *work, const struct homes *homes, struct open_calls *calls,
		      struct look *look)
{
	const struct breakpoint_result *fired = look->fired[BREAKPOINT_WORK];
	// Other probes may take its room, and a source must not lose its turn to them.
	bool had_room = fired || look->misplaced[BREAKPOINT_WORK] ||
			breakpoints_find(look->breakpoints, BREAKPOINT_WORK);
	if (had_room)
		work->stay_us -= look->now_us - look->last->at_us;
	work->needs_room = work->request_us && !had_room && !work->needs_room;
	if (!fired || !(work->is_entry || brought_work(work, homes, fired)))
		return;
	if (work->is_entry)
		work->address = work->accept_return = fired->return_address;
	work->is_entry = false;
	look->fetched_work = true;
	open_calls_restart(calls, look, first_interpreted(calls, 0));
	// The next request may take as long as that one did, or longer.
	int64_t stay_us = MAX(2 * (look->now_us - work->request_us), LONGEST_WORK_STAY_US);
	work->stay_us = MIN(stay_us, PROVEN_WORK_STAY_US);
}

static void try_next_source(struct new_work *work, const struct home *left,
			    const struct call_sites *entries)
{
	struct call_sites sources =
		work->accept_return ? (struct call_sites){ 1, { work->accept_return } } : *entries;
	if (left->pc)
		call_sites_add(&sources, left->pc);
	if (!sources.count)
		return;
	size_t round = work->tries / sources.count, index = work->tries++ % sources.count;
	work->address = sources.addresses[index];
	work->is_entry = !work->accept_return && index < entries->count;
	for (work->stay_us = FIRST_WORK_STAY_US; round && work->stay_us < LONGEST_WORK_STAY_US;
	     round--)
		work->stay_us *= STAY_GROWTH;
}

// The start of the outermost interpreted call that it has made since it left there, if that has
// lasted; or 0. Where looks are far apart, it may have lasted by the next.
static int64_t long_request_us(const struct open_calls *calls, const struct home_fact *left,
			       const struct look *look)
{
	size_t index = first_interpreted(calls, MIN(left->loop_depth, left->kept_depth) - 1);
	int64_t since_us = index < calls->all.count ? calls->all.items[index].since_us : 0;
	return look->now_us - MIN(since_us, look->last->at_us) >= NEW_WORK_AFTER_US ? since_us : 0;
}

void new_work_probe(struct new_work *work, const struct homes *homes,
		    const struct open_calls *calls, struct look *look)
{
	const struct home *left = homes_source(homes, look->now_us - NEW_WORK_AFTER_US);
	work->request_us = left ? long_request_us(calls, &left->fact, look) : 0;
	if (!work->request_us) {
		breakpoints_drop(look->breakpoints, BREAKPOINT_WORK);
		return;
	}
	look->breakpoints->request.library_sites = true;
	if (work->stay_us <= 0 && look->seen->probes.has_library_sites)
		try_next_source(work, left, &look->seen->probes.accept_sites);
	if (work->address)
		breakpoints_set(look, (struct breakpoint){ BREAKPOINT_WORK, work->address,
							   .stack_bytes = sizeof(uint64_t) });
}
