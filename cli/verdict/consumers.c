#include "cli/verdict/consumers.h"
#include "cli/verdict/blame.h"

// A runtime's housekeeping threads run none of the program's code.
static bool could_feed(const struct node *node, int64_t since_us)
{
	const struct subject *subject = node->subject;
	const struct function *own = stack_own_frame(subject->stack)->function;
	// Threads that take turns at an interpreter's lock are awake, whichever had it last.
	bool takes_turns = subject->facts.awake.start_us && !node_has_waited(node);
	bool has_run = node_has(node, RUNNING) || takes_turns ||
		       subject->facts.wait.observed_us > since_us;
	return has_run && !own->marks.runtime;
}

static bool is_fed(const struct graph *graph, const struct node *node)
{
	int64_t since_us = node->subject->at_us - node->symptoms.threshold_us;
	struct nodes threads =
		graph_holders(graph, node, &(struct end){ .kind = END_CHILD, .pid = node->pid });
	FOR_EACH(other, &threads)
		if (other != node && could_feed(other, since_us))
			return true;
	return false;
}

// The call that lasts is all that its thread is for, and the work is done in calls from there.
static bool hands_out_jobs(const struct node *node)
{
	const struct call_fact *call = node->symptoms.call;
	size_t loop = stack_index_at_depth(call->stack, call->depth);
	return blame_is_thread_body(node->subject, call->stack, loop) &&
	       stack_depth_of(call->stack, stack_own_index(call->stack)) > call->depth;
}

void consumers_find(struct graph *graph)
{
	FOR_EACH(node, &graph->nodes)
		if (node_has(node, LONG_COMPUTATION) && !node->subject->task.noun &&
		    (node_has(node, CALLS_UNSEEN) || hands_out_jobs(node)) && is_fed(graph, node))
			node->symptoms.of[LONG_COMPUTATION].holds = false;
}
