#include "cli/verdict/homes.h"

enum {
	FEWEST_SLEEPS = 3
};

// Without a call watch the library's frames around the wait seem to last too.
static size_t seeming_depth(const struct home_fact *home)
{
	return MIN(home->loop_depth, stack_depth_of(home->stack, stack_own_index(home->stack)));
}

static size_t loop_depth(const struct home_fact *home)
{
	return MIN(seeming_depth(home), home->kept_depth);
}

// An interpreted function that waits seems to be the loop for as long as jobs are too brief to be
// sampled. If it has returned and its caller has gone on to a job, then that is the loop.
static bool loop_lasts(const struct subject *subject, const struct home_fact *home)
{
	size_t depth = seeming_depth(home);
	if (home->kept_depth >= depth)
		return true;
	if (!home->found_work ||
	    !frame_is_interpreted(home->stack->frames[stack_index_at_depth(home->stack, depth)]))
		return false;
	const struct stack *stack = subject->stack;
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->function->marks.job)
			return stack_depth_of(stack, i) > home->kept_depth;
	return false;
}

const struct frame *homes_loop_frame(const struct home_fact *home)
{
	return home->stack->frames[stack_index_at_depth(home->stack, loop_depth(home))];
}

static bool is_home(const struct subject *subject, const struct home_fact *fact)
{
	// What is typed at a prompt may take as long as it likes.
	if (text_equal(fact->state->object, "terminal"))
		return false;
	// A scheduler waits for work too, but the tasks that it runs are not meant to return.
	for (size_t i = 0; i < fact->stack->depth; i++)
		if (fact->stack->frames[i]->function->marks.background)
			return false;
	return fact->sleeps >= FEWEST_SLEEPS && loop_lasts(subject, fact) &&
	       catalog_wait(subject->catalog, fact->stack, fact->state).activity == ACTIVITY_IDLE;
}

bool homes_any(const struct subject *subject)
{
	FOR_EACH(fact, &subject->facts.homes)
		if (is_home(subject, fact))
			return true;
	return false;
}

bool homes_visited(const struct subject *subject, int64_t since_us)
{
	FOR_EACH(fact, &subject->facts.homes) {
		struct wait wait = catalog_wait(subject->catalog, fact->stack, fact->state);
		if (fact->last_us > since_us && wait.activity == ACTIVITY_IDLE && wait.is_certain)
			return true;
	}
	return false;
}

// A loop that serves one connection waits for work in its own place, and a loop may have two waits
// of which the longer is the real one. A string of timeouts that brings no work is neither.
static bool supersedes(const struct subject *subject, const struct home_fact *other,
		       const struct home_fact *home, int64_t since_us)
{
	const struct wait_fact *wait = &subject->facts.wait;
	bool is_there = wait->start_us && wait->stack == other->stack;
	if (other == home || !is_home(subject, other) || (!is_there && other->last_us < since_us))
		return false;
	// Had the earlier sleeps there ended by a timeout, this one would have too.
	bool woke_for_work = is_there && !wait->wakes && wait->start_us <= since_us;
	if (loop_depth(other) > loop_depth(home))
		return other->found_work || woke_for_work;
	int64_t this_time_us = is_there ? wait->observed_us - wait->start_us : 0;
	return !is_there || other->slept_us - this_time_us >= home->slept_us;
}

// One function may wait with a timeout or without, as there is something due or not.
static bool is_same_place(const struct stack *a, const struct stack *b)
{
	size_t i = stack_own_index(a), j = stack_own_index(b);
	if (a->depth - i != b->depth - j)
		return false;
	for (; i < a->depth; i++, j++)
		if (a->frames[i]->function != b->frames[j]->function)
			return false;
	return true;
}

const struct home_fact *homes_left_for(const struct subject *subject, const struct stack *stack,
				       size_t index, int64_t since_us)
{
	const struct wait_fact *wait = &subject->facts.wait;
	FOR_EACH(home, &subject->facts.homes) {
		if (!is_home(subject, home) || home->last_us > since_us ||
		    (wait->start_us && is_same_place(wait->stack, home->stack)))
			continue;
		bool has_left = index < stack_index_at_depth(stack, loop_depth(home));
		FOR_EACH(other, &subject->facts.homes)
			has_left &= !supersedes(subject, other, home, since_us);
		if (has_left)
			return home;
	}
	return NULL;
}
