// Whether a thread that runs an interpreter has gone on to another request.
//
// A worker with a backlog never sleeps at home, its calls cannot be watched, and every sample may
// show the same frames. But it has to fetch each request. So while it stays away from home, a
// breakpoint waits at one source of work after another: the call that it used to sleep in, and the
// C library's calls that accept a connection. If one of those gives it something, its interpreted
// calls start afresh.
#include "daemon/progress/step.h"

// The index of the outermost interpreted call, or the count.
static size_t first_interpreted(const struct open_calls *calls)
{
	size_t index = 0;
	while (index < calls->all.count && calls->all.items[index].pc)
		index++;
	return index;
}

void new_work_collect(struct new_work *work, const struct homes *homes, struct open_calls *calls,
		      struct look *look)
{
	const struct breakpoint_result *fired = look->fired[BREAKPOINT_WORK];
	if (!fired || fired->value <= 0)
		return;
	// A request may make the same system call as its loop does, but from another depth of the
	// stack.
	bool is_work = work->accepts;
	FOR_EACH(home, &homes->all)
		is_work |= home->pc == work->address && home->sp == fired->sp;
	if (!is_work)
		return;
	open_calls_restart(calls, look, first_interpreted(calls));
	work->until_us = look->now_us + NEW_WORK_AFTER_US + LONGEST_WORK_STAY_US;
}

void new_work_probe(struct new_work *work, const struct open_calls *calls, struct look *look,
		    const struct home *left)
{
	size_t index = first_interpreted(calls);
	if (!left || index == calls->all.count ||
	    look->now_us - calls->all.items[index].since_us < NEW_WORK_AFTER_US) {
		breakpoints_drop(look->breakpoints, BREAKPOINT_WORK);
		return;
	}
	look->breakpoints->request.library_sites = true;
	const struct call_sites *accepts = &look->seen->probes.accept_sites;
	if (look->now_us >= work->until_us) {
		size_t site = work->tries % (1 + accepts->count);
		int64_t round = (int64_t)(work->tries++ / (1 + accepts->count));
		work->address = site ? accepts->addresses[site - 1] : left->pc;
		work->accepts = site;
		work->until_us = look->now_us + MIN(FIRST_WORK_STAY_US * (1 + round * round),
						    LONGEST_WORK_STAY_US);
	}
	if (work->address)
		breakpoints_set(look, (struct breakpoint){ BREAKPOINT_WORK, work->address });
}
