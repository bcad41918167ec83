// A thread that only another thread can wake is stranded if none of those will. How much it takes
// to rule that out depends on what it waits for:
//
//   work, or unknown   No other thread has a timer, or can be woken from outside.
//   in mid-work        The same, but a sleep that is much older than the wait does not count. That
//                      is a wait for an end, or the main thread's, unless it is resting.
//   a result           Nobody has the job in hand. Idle workers, heartbeats and listeners do not.
//
// Any thread that gets work done might end any of them, unless the result is a pool's to bring.
#include "cli/verdict/stranded.h"
#include "cli/query/slack.h"
#include "cli/verdict/blame.h"
#include "common/task_wait.h"
#include <ctype.h>

// A program may start a thread that goes straight to sleep, and take this long to get to its join.
#define SETTLING_US (3 * SECOND_US)
enum {
	MOST_HOPS = 3 // Through pipes, to the processes that have the job.
};

// What could still happen in a process.
struct prospects {
	bool works; // Or has not been watched for long enough to say.
	bool is_stalled;
	bool has_job; // A job is under way, and waits for a timer or the world.
	bool pool_moves; // Some job of a pool is doing anything but wait for a result.
	bool listens; // A thread can be woken from outside.
	bool relays_signals; // The runtime passes them on, to a wait that looks like any other.
	bool schedules; // One has a timer, and may hand out work when that goes off.
	int64_t timer_us; // When a thread with any other timer last ran.
	int64_t errand_us; // When the newest unbroken wait began that may be a part of some work.
};

// An event loop that watches nothing but its own means of being woken.
static bool is_closed_loop(const struct subject *subject)
{
	return subject->wait.traits & TRAIT_SELF_PIPE && subject->ends.count &&
	       subject->ends.items->flags & END_SOLE;
}

static unsigned wakers_of(const struct subject *subject)
{
	unsigned known = subject->facts.wait.wakers & ~WAKER_HANDLER;
	// That is how a main thread waits for a signal.
	if (subject->wait.awaited == AWAITS_POST &&
	    subject->thread->tid == subject->thread->process->pid)
		return known | WAKER_THREAD | WAKER_OUTSIDE;
	if (known && (subject->wait.traits & TRAIT_IN_PROCESS || is_closed_loop(subject)))
		return WAKER_THREAD | (known & WAKER_TIMER);
	if (!subject->task.noun)
		return known ?: WAKER_THREAD | WAKER_TIMER | WAKER_OUTSIDE;
	const char *kind = subject->state->object;
	if (text_equal(kind, task_wait_names[TASK_SLEEPING]))
		return WAKER_TIMER;
	if (text_equal(kind, task_wait_names[TASK_WAITING]) ||
	    text_equal(kind, task_wait_names[TASK_RESULT]) ||
	    text_equal(kind, task_wait_names[TASK_LOCK]))
		return WAKER_THREAD | (subject->task.timed ? WAKER_TIMER : 0);
	return WAKER_THREAD | WAKER_TIMER | WAKER_OUTSIDE;
}

static int64_t since_us(const struct node *node)
{
	return node->symptoms.of[LONG_WAIT].since_us;
}

static bool has_own_frame(const struct node *node)
{
	return !stack_own_frame(node->subject->stack)->function->marks.runtime;
}

static bool is_in_job(const struct stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (stack->frames[i]->function->marks.worker)
			return true;
	return false;
}

static bool is_same_process(const struct node *a, const struct node *b)
{
	return a->pid == b->pid && a->subject->episode == b->subject->episode;
}

// The threads of a process and, before them, its tasks.
static struct nodes members_of(const struct graph *graph, struct nodes threads)
{
	while (threads.count && threads.items > graph->nodes.items &&
	       is_same_process(threads.items - 1, threads.items))
		threads = (struct nodes){ threads.items - 1, threads.count + 1 };
	return threads;
}

static struct prospects survey(struct graph *graph, struct nodes members, int hops);

// A pool of processes returns its results through a pipe. Whether those at the other end are at
// work, or may be for all that is known.
static bool is_served(struct graph *graph, const struct node *reader, int hops)
{
	FOR_EACH(end, reader->ends) {
		if (end->kind != END_PIPE_READ || end->pid == reader->pid)
			continue;
		struct nodes writers = graph_holders(graph, reader, end);
		if (!writers.count || !hops)
			return true;
		if (!graph_enter(graph, writers.items))
			continue;
		struct prospects theirs = survey(graph, members_of(graph, writers), hops - 1);
		if (theirs.works || theirs.is_stalled || theirs.has_job || theirs.errand_us)
			return true;
	}
	return false;
}

static struct prospects survey(struct graph *graph, struct nodes members, int hops)
{
	struct prospects out = { 0 };
	FOR_EACH(node, &members) {
		const struct subject *subject = node->subject;
		const struct wait_fact *fact = &subject->facts.wait;
		struct wait wait = subject->wait;
		unsigned wakers = wakers_of(subject);
		bool has_child = wait.awaited == AWAITS_END && wakers == WAKER_OUTSIDE;
		if (subject_is_housekeeping(subject) && !has_child) {
			out.relays_signals |= wait.traits & TRAIT_RESTING;
			continue;
		}
		out.works |= !node_has_waited(node);
		out.is_stalled |= node_is_stalled(node) || node_has(node, HUNG_PIPELINE);
		out.listens |= wakers & WAKER_OUTSIDE || fact->wakers & WAKER_HANDLER;
		bool wants_work = wait.awaited == AWAITS_WORK || wait.is_certain;
		out.pool_moves |= is_in_job(subject->stack) && !wants_work &&
				  !(wait.awaited == AWAITS_RESULT && node_has_waited(node));
		if (wakers & WAKER_TIMER && wait.awaited != AWAITS_RESULT) {
			out.schedules |=
				wants_work || (subject->task.noun && wakers != WAKER_TIMER);
			out.timer_us = MAX(out.timer_us, MAX(since_us(node), fact->observed_us));
		}
		out.has_job |= is_served(graph, node, hops);
		if (wakers == WAKER_THREAD || wants_work ||
		    (wait.awaited == AWAITS_RESULT && !(wakers & WAKER_OUTSIDE)))
			continue;
		bool reads_pipe = node->ends->count && node->ends->items->kind == END_PIPE_READ;
		out.has_job |=
			has_child || wait.awaited == AWAITS_RESULT || is_in_job(subject->stack);
		if (!fact->wakes && !reads_pipe && !(wait.traits & TRAIT_OUTSIDE_INPUT))
			out.errand_us = MAX(out.errand_us, since_us(node));
	}
	return out;
}

// Only then is a sleeper known to be what it waits for.
static bool joins_sleeper(const struct node *node)
{
	return node->next && wakers_of(node->next->subject) & WAKER_TIMER;
}

// The launcher of a JVM hands the program to a thread, and joins that.
static bool is_main(const struct graph *graph, const struct node *node)
{
	if (node->subject->task.noun)
		return !node->subject->task.creator;
	struct nodes first =
		graph_holders(graph, node, &(struct end){ .pid = node->pid, .tid = node->pid });
	return first.count &&
	       (first.items == node || (first.items->next == node && !has_own_frame(first.items)));
}

static bool is_dead(const struct prospects *process)
{
	return !process->works && !process->listens && !process->timer_us;
}

// A runtime with tasks may also have timers that belong to none of them.
static bool is_certain(const struct node *node, const struct prospects *others)
{
	return is_dead(others) && !node->subject->task.noun;
}

// Whether it is waiting for something other than an old timer. A program rests in main(), and takes
// its next job no deeper than a function that main() calls.
static bool is_mid_work(const struct graph *graph, const struct node *node)
{
	const struct stack *stack = node->subject->stack;
	struct wait wait = node->subject->wait;
	if (node->next || !is_main(graph, node) || wait.is_certain)
		return wait.awaited == AWAITS_END;
	if (wait.awaited == AWAITS_WORK)
		return blame_count_callers(stack, stack_own_index(stack));
	return !blame_is_entry(stack, stack_own_index(stack));
}

static bool was_started_by_caller(const struct task_group *task, const struct stack *stack)
{
	for (size_t i = stack_own_index(stack) + 1; task->creator && i < stack->depth; i++)
		if (stack->frames[i]->function == task->creator->frames[0]->function)
			return true;
	return false;
}

// The waits of tasks that are met late all seem to be of one age. But a function waits for the
// tasks that it has started, and not for those of its callers.
static bool are_timers_older(const struct node *node, struct nodes members,
			     const struct prospects *others)
{
	const struct subject *subject = node->subject;
	if (others->timer_us < since_us(node) - SETTLING_US)
		return true;
	if (!subject->task.noun || subject->wait.awaited != AWAITS_END ||
	    others->timer_us > since_us(node) + SAME_MOMENT_US)
		return false;
	FOR_EACH(other, &members)
		if (wakers_of(other->subject) & WAKER_TIMER &&
		    !subject_is_housekeeping(other->subject) &&
		    !was_started_by_caller(&other->subject->task, subject->stack))
			return false;
	return true;
}

static struct symptom weigh(const struct graph *graph, const struct node *node,
			    struct nodes members, const struct prospects *others)
{
	struct wait wait = node->subject->wait;
	unsigned wakers = wakers_of(node->subject);
	struct symptom stranded = node->symptoms.of[LONG_WAIT];
	if (wait.awaited == AWAITS_RESULT) {
		// A server's main thread may wait to be shut down on a future that it made itself.
		bool may_rest = wait.traits & TRAIT_OUTSIDE_INPUT && is_main(graph, node) &&
				(others->listens || others->schedules);
		stranded.holds &= !(wakers & WAKER_OUTSIDE) && !others->has_job && !may_rest &&
				  others->errand_us < stranded.since_us - SAME_MOMENT_US;
		return stranded;
	}
	// With no timer at all, an end is the best place to point at.
	bool is_due = wait.awaited == AWAITS_END;
	if (others->timer_us)
		is_due = (is_due || !others->relays_signals) && is_mid_work(graph, node);
	stranded.holds &= is_due && wakers == WAKER_THREAD && has_own_frame(node) &&
			  !others->listens && !others->schedules && !joins_sleeper(node) &&
			  are_timers_older(node, members, others);
	stranded.observed &= is_certain(node, others);
	return stranded;
}

static bool only_serves_others(const struct node *node)
{
	return subject_is_housekeeping(node->subject) || is_closed_loop(node->subject);
}

static void find_stranded(struct graph *graph, struct nodes members, const struct prospects *others)
{
	bool is_found = false, any_own = false;
	FOR_EACH(node, &members) {
		if (only_serves_others(node))
			continue;
		any_own |= has_own_frame(node);
		struct symptom stranded = weigh(graph, node, members, others);
		is_found |= stranded.holds;
		// What it joins is stranded too, and has the line to look at.
		if (stranded.holds)
			FOR_EACH_IN_CHAIN(link, graph, node)
				link->symptoms.of[STRANDED] =
					(struct symptom){ true, stranded.observed, since_us(link) };
	}
	if (is_found || !is_dead(others) || others->relays_signals)
		return;
	// With no better place to point at, it is the workers that will never get work.
	FOR_EACH(node, &members) {
		if (only_serves_others(node) ||
		    (any_own ? !has_own_frame(node) : node->subject->wait.awaited == AWAITS_END))
			continue;
		node->symptoms.of[STRANDED] = node->symptoms.of[LONG_WAIT];
		node->symptoms.of[STRANDED].observed &= is_certain(node, others);
	}
}

// A pool whose jobs all wait for jobs that are queued behind them is starved, whatever the rest of
// the process does.
static void find_starved(struct nodes members)
{
	FOR_EACH(node, &members) {
		const struct subject *subject = node->subject;
		if (subject->wait.traits & TRAIT_POOLED && is_in_job(subject->stack))
			node->symptoms.of[STRANDED] = node->symptoms.of[LONG_WAIT];
	}
}

// The length of the type's name in that of a method, as in "app.(*Store).Get" or "app::Store::get".
// A type has a capital, which a package or a module has not.
static size_t type_length(const char *name)
{
	size_t length = strlen(name);
	while (length && !strchr(".:#", name[length - 1]))
		length--;
	size_t start = length;
	while (start && strchr(".:#)>", name[start - 1]))
		start--;
	while (start && !strchr(".:(*<", name[start - 1]))
		start--;
	return length && isupper((unsigned char)name[start]) ? length : 0;
}

// Whether, from `first` outward, the stack is in the function that takes the lock or in another
// method of its type.
static bool is_inside(const struct stack *stack, size_t first, const struct function *taker)
{
	size_t length = type_length(taker->name);
	for (size_t i = first; i < stack->depth; i++) {
		const struct function *function = stack->frames[i]->function;
		if (function == taker || (length && !strncmp(function->name, taker->name, length)))
			return true;
	}
	return false;
}

static bool wants_ownerless_lock(const struct node *node)
{
	// A mutex records its owner, even if a short burst has not looked.
	if (!node->ends->count && text_equal(node->subject->state->object, "mutex"))
		return false;
	FOR_EACH(end, node->ends)
		if (end->pid || end->flags & END_HOLDER_GONE)
			return false;
	return node_has(node, OVERDUE_WAIT) && node->subject->wait.activity == ACTIVITY_LOCK &&
	       wakers_of(node->subject) == WAKER_THREAD;
}

// The holder of a lock is somewhere past the call that took it. So it is the waiter if that is in
// two methods of one type and nobody else is in one, or if nobody else is in the program at all.
static bool is_only_suspect(const struct node *node, struct nodes members)
{
	const struct stack *stack = node->subject->stack;
	size_t own = stack_own_index(stack);
	const struct function *taker = stack->frames[own]->function;
	bool has_reentered = is_inside(stack, own + 1, taker);
	FOR_EACH(other, &members) {
		const struct subject *subject = other->subject;
		if (other == node || subject_is_housekeeping(subject))
			continue;
		size_t first =
			wants_ownerless_lock(other) ? stack_own_index(subject->stack) + 1 : 0;
		bool is_at_rest = node_has(other, IDLE) && node_has(other, LONG_WAIT) &&
				  (subject->wait.awaited == AWAITS_WORK || !has_own_frame(other));
		if (has_reentered ? is_inside(subject->stack, first, taker) : !is_at_rest)
			return false;
	}
	return has_own_frame(node) && (has_reentered || node->subject->task.count <= 1);
}

static void find_self_locked(struct nodes members, const struct prospects *others)
{
	FOR_EACH(node, &members) {
		if (!wants_ownerless_lock(node))
			continue;
		struct symptom locked = node->symptoms.of[OVERDUE_WAIT];
		locked.observed &= is_certain(node, others);
		locked.holds = is_only_suspect(node, members);
		node->symptoms.of[SELF_LOCKED] = locked;
	}
}

void stranded_find(struct graph *graph)
{
	for (size_t i = 0, count; i < graph->nodes.count; i += count) {
		struct node *first = &graph->nodes.items[i];
		for (count = 1; i + count < graph->nodes.count; count++)
			if (!is_same_process(first, &first[count]))
				break;
		// An episode has only the threads whose facts ended with it, and a dump shows no
		// timers.
		if (first->subject->episode || first->subject->is_filtered ||
		    first->subject->is_instant)
			continue;
		struct nodes members = { first, count };
		graph->visit++;
		graph_enter(graph,
			    graph_holders(graph, first, &(struct end){ .pid = first->pid }).items);
		struct prospects prospects = survey(graph, members, MOST_HOPS);
		find_self_locked(members, &prospects);
		if (!prospects.pool_moves && !prospects.has_job)
			find_starved(members);
		if (!prospects.works && !prospects.is_stalled)
			find_stranded(graph, members, &prospects);
	}
}
