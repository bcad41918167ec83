#include "cli/verdict/cycles.h"
#include "cli/query/slack.h"

// `strict` is for the cycles that are confirmed.
static bool may_be_trapped(const struct node *node, bool strict)
{
	const struct ends *ends = node->ends;
	bool is_instant = node_has(node, INSTANT);
	// One look can be torn, unless the thread had long been asleep.
	int64_t asleep_us = node->subject->facts.wait.observed_us;
	bool is_steady = ends->checked_us != ends->start_us || is_instant ||
			 (asleep_us && asleep_us < ends->start_us - SAME_MOMENT_US);
	if (!ends->count || !is_steady)
		return false;
	const struct end *end = ends->items;
	if (end->flags & END_LOOSE || end->kind == END_SOCKET_READ)
		return false;
	if (!strict)
		return is_instant || node_has_waited(node);
	// A reader may be a healthy server whose input comes by way of a signal handler.
	return !(end->flags & END_TIMED) && end->kind != END_PIPE_READ &&
	       end->kind != END_SOCKET_WRITE &&
	       (is_instant || (ends->steady_us && ends->checked_us > ends->steady_us));
}

// A file lock belongs to a process, and nothing says which thread is meant to let go of it. If one
// has long been waiting for a file lock itself, that is the likeliest.
static bool holder_is_trapped(const struct graph *graph, const struct node *node,
			      const struct end *end, bool strict)
{
	bool is_own = end->pid == node->pid;
	if (is_own && end->kind == END_PIPE_READ)
		return false;
	bool one_will_do = !strict && !is_own && end_is_lock(end);
	struct nodes threads = graph_holders(graph, node, end);
	size_t trapped = 0;
	FOR_EACH(thread, &threads) {
		// Seen holding it after it had fallen asleep for good, it holds it still.
		if (thread->trapped &&
		    (!strict || node->ends->checked_us >= thread->ends->steady_us))
			trapped++;
		else if (!one_will_do)
			return false;
		if (one_will_do && thread->trapped && end_is_lock(thread->ends->items) &&
		    !thread->ends->items->tid)
			return true;
	}
	return trapped && trapped == threads.count;
}

// Each holder of a lock has to let go, and each task that is joined has to finish, whereas any
// child or reader can end the wait.
static bool stays_trapped(const struct graph *graph, const struct node *node, bool strict)
{
	bool any = false, all = true;
	FOR_EACH(end, node->ends) {
		if (end->kind == END_KERNEL || end->kind == END_MOUNT)
			continue;
		bool trapped = holder_is_trapped(graph, node, end, strict);
		any |= trapped;
		all &= trapped;
	}
	return any &&
	       (all || end_is_lock(node->ends->items) || node->ends->items->kind == END_THREAD);
}

// A thread that joins or waits for another of its own process does not speak for that process.
static bool stands_for(const struct node *thread, const struct node *waiter, const struct end *end)
{
	if (!thread->trapped || end->tid)
		return thread->trapped;
	const struct end *own = thread->ends->items;
	return end->pid == waiter->pid ? thread == waiter : !own->tid || own->pid != thread->pid;
}

static bool leads_back(struct graph *graph, struct node *start)
{
	VEC(struct node *) pending = { 0 };
	graph->visit++;
	PUSH(&pending, start);
	while (pending.count && start->visit != graph->visit) {
		const struct node *node = pending.items[--pending.count];
		FOR_EACH(end, node->ends) {
			struct nodes threads = graph_holders(graph, node, end);
			FOR_EACH(thread, &threads)
				if (stands_for(thread, node, end) && graph_enter(graph, thread))
					PUSH(&pending, thread);
		}
	}
	free(pending.items);
	return start->visit == graph->visit;
}

static void mark_cycles(struct graph *graph, bool strict)
{
	FOR_EACH(node, &graph->nodes)
		node->trapped = may_be_trapped(node, strict);
	for (bool freed = true; freed;) {
		freed = false;
		FOR_EACH(node, &graph->nodes) {
			if (node->trapped && !stays_trapped(graph, node, strict)) {
				node->trapped = false;
				freed = true;
			}
		}
	}
	FOR_EACH(node, &graph->nodes) {
		if (!node->trapped || node_has(node, ON_CYCLE))
			continue;
		struct symptom *symptoms = node->symptoms.of, trapped = symptoms[ALWAYS];
		node->confirmed |= strict;
		trapped.observed |= node->confirmed;
		if (strict && end_is_lock(node->ends->items))
			symptoms[BEHIND_CYCLE] = trapped;
		if (!node_has(node, INSTANT))
			trapped.since_us = MIN(trapped.since_us, node->ends->start_us);
		if (leads_back(graph, node))
			symptoms[ON_CYCLE] = trapped;
	}
}

void cycles_find(struct graph *graph)
{
	mark_cycles(graph, true);
	mark_cycles(graph, false);
}

void cycles_find_doubts(struct graph *graph)
{
	FOR_EACH(node, &graph->nodes) {
		if (!node_has(node, ON_CYCLE) || node->confirmed)
			continue;
		struct symptom doubt = { .since_us = node->symptoms.of[ON_CYCLE].since_us };
		struct nodes threads = graph_holders(graph, node, node->via);
		FOR_EACH(thread, &threads)
			doubt.holds |= !thread->trapped;
		node->symptoms.of[FREE_HOLDER] = doubt;
	}
}
