// The waits that a thread keeps going back to, and which of the calls under each is its loop.
#include "daemon/arch/syscalls.h"
#include "daemon/progress/step.h"

static struct home *find(const struct homes *homes, const struct stack *stack)
{
	FOR_EACH(home, &homes->all)
		if (home->fact.stack->hash == stack->hash)
			return home;
	return NULL;
}

static bool loop_lasts(const struct home_fact *home)
{
	return home->kept_depth >= home->loop_depth;
}

static int64_t worth(const struct home_fact *home)
{
	bool established = home->sleeps >= HOME_SLEEPS && loop_lasts(home);
	return established ? INT64_MAX / 2 + home->slept_us : home->last_us;
}

static struct home *add(struct homes *homes, const struct home_fact *fact)
{
	struct home *least = homes->all.items;
	// Most threads have one, and there may be thousands of threads.
	if (homes->all.count < MOST_HOMES) {
		homes->all.capacity = ++homes->all.count;
		homes->all.items = xreallocarray(least, homes->all.count, sizeof *least);
		least = &homes->all.items[homes->all.count - 1];
	} else {
		FOR_EACH(home, &homes->all)
			least = worth(&home->fact) < worth(&least->fact) ? home : least;
		stack_unref(least->fact.stack);
	}
	*least = (struct home){ *fact, *fact->state };
	least->fact.state = NULL;
	stack_ref(fact->stack);
	return least;
}

// Inside musl and glibc 2.41, all kinds of call end at one instruction. That has to do in a static
// program, and where the caller is a guess.
static const struct frame *library_caller(const struct observation *seen)
{
	const struct frame *frame = seen->frames, *last = frame + seen->frame_count - 1;
	while (frame < last && frame->place.module == seen->frames->place.module)
		frame++;
	bool is_exact = frame->place.module && !frame->token && !frame->interrupted;
	return is_exact && frame->place.module != seen->frames->place.module ? frame : seen->frames;
}

bool homes_update(struct homes *homes, const struct look *look, size_t kept)
{
	const struct observation *seen = look->seen;
	if (homes->current) {
		struct home_fact *left = &homes->all.items[homes->current - 1].fact;
		left->slept_us += look->now_us - left->last_us;
		left->last_us = look->now_us;
	}
	homes->current = 0;
	FOR_EACH(home, &homes->all)
		home->fact.kept_depth = MIN(home->fact.kept_depth, kept + 1);
	if (look->wants_cpu || seen->state.kind != STATE_SLEEPING || !seen->stack->depth)
		return false;
	struct home *home = find(homes, seen->stack);
	if (home) {
		struct home_fact *fact = &home->fact;
		if (!loop_lasts(fact)) {
			fact->loop_depth = fact->kept_depth;
			home->settled = false;
		}
		home->settled |= call_watch_covered(look->breakpoints) + 1 >= fact->loop_depth &&
				 fact->loop_depth < seen->stack->depth;
		stack_unref(fact->stack); // It may be an earlier pmpd's.
		fact->stack = stack_ref(seen->stack);
	} else {
		home = add(homes, &(struct home_fact){ .start_us = look->now_us,
						       .stack = seen->stack,
						       .state = &seen->state,
						       .loop_depth = seen->stack->depth });
	}
	const struct frame *caller = library_caller(seen);
	home->pc = syscall_is(seen->call->number, SYSCALL_POLLS | SYSCALL_ON_FD) ? caller->pc : 0;
	home->sp = caller->sp;
	home->fact.last_us = look->now_us;
	home->fact.kept_depth = seen->stack->depth;
	homes->current = home - homes->all.items + 1;
	return ++home->fact.sleeps > 1;
}

bool homes_is_pause(const struct homes *homes, const struct look *look)
{
	if (!homes->current)
		return false;
	// A stream waits for room, and a shell for sleep(1).
	long number = look->seen->call->number;
	if (syscall_is(number, SYSCALL_SENDS) || syscall_wait(number) == WAIT_WAIT4)
		return true;
	return !homes->all.items[homes->current - 1].fact.found_work &&
	       syscall_wait(number) != WAIT_EPOLL && !syscall_is(number, SYSCALL_ON_FD);
}

void homes_note_work(struct homes *homes, const struct stack *stack)
{
	struct home *home = find(homes, stack);
	if (home)
		home->fact.found_work = true;
}

size_t homes_loop_calls(const struct homes *homes, enum loop_evidence least)
{
	size_t depth = 1;
	FOR_EACH(home, &homes->all) {
		enum loop_evidence evidence = !home->settled          ? LOOP_SAMPLED
					      : home->fact.found_work ? LOOP_FOUND_WORK
								      : LOOP_WATCHED;
		if (evidence >= least && loop_lasts(&home->fact))
			depth = MAX(depth, home->fact.loop_depth);
	}
	return depth - 1;
}

// A request may have waits of its own, so the one that was left first is the loop's.
const struct home *homes_source(const struct homes *homes, int64_t since_us)
{
	const struct home *found = NULL;
	FOR_EACH(home, &homes->all) {
		if (home->fact.sleeps < HOME_SLEEPS || home->fact.last_us > since_us)
			continue;
		if (!found ||
		    (home->pc && (!found->pc || home->fact.last_us < found->fact.last_us)))
			found = home;
	}
	return found;
}

void homes_resume(struct homes *homes, const struct observation *seen)
{
	const struct facts *earlier = &seen->earlier->facts;
	FOR_EACH(old, &earlier->homes) {
		struct home_fact *fact = &add(homes, old)->fact;
		fact->kept_depth =
			MIN(old->kept_depth, open_calls_shared_depth(old->stack, seen->stack));
		if (earlier->wait.stack && earlier->wait.stack->hash == old->stack->hash)
			fact->last_us = seen->earlier->end_us;
	}
}

void homes_report(const struct homes *homes, struct facts *out)
{
	FOR_EACH(home, &homes->all) {
		struct home_fact fact = home->fact;
		fact.state = &home->state;
		if (fact.sleeps > 1)
			PUSH(&out->homes, fact);
	}
}
