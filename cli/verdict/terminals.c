#include "cli/verdict/terminals.h"
#include "common/text.h"

static bool waits_for_keys(const struct node *node)
{
	const struct state *state = node->subject->state;
	if (text_equal(state->object, STOPPED_JOB))
		return true;
	if (node->subject->wait.activity != ACTIVITY_IDLE)
		return false;
	FOR_EACH(end, node->ends)
		if (end->kind == END_FILE && end->name && is_terminal_path(end->name))
			return true;
	return text_equal(state->object, "terminal");
}

// Whoever wants a lock that such a job holds is still blocked, and has it as the cause.
static bool is_attended(struct graph *graph, struct node *head)
{
	FOR_EACH_IN_CHAIN(node, graph, head) {
		if (waits_for_keys(node))
			return node != head || node_has(node, LONG_STOP);
		bool is_in_pipeline = node->via && (node->via->kind == END_PIPE_WRITE ||
						    node->via->kind == END_PIPE_READ ||
						    node->via->kind == END_CHILD);
		if (!is_in_pipeline)
			return false;
	}
	return false;
}

// As in `until test -e flag; do sleep 1; done`. A call that fails with a real error is no question.
static bool polls_for_user(const struct node *node)
{
	const struct subject *subject = node->subject;
	return node_has(node, SLEEPING_RETRY) && subject->thread->process->has_terminal &&
	       subject->facts.retry.failure.kind != FAILURE_ERROR;
}

// A shell or an editor whose prompt is a poll seems to have left it for a request.
static bool runs_command(const struct node *node)
{
	return node_has(node, OVERDUE_WAIT) && node->subject->thread->process->has_terminal &&
	       node->subject->wait.activity == ACTIVITY_IDLE && node->via &&
	       node->via->kind == END_CHILD;
}

void terminals_find(struct graph *graph)
{
	FOR_EACH(node, &graph->nodes) {
		if (!node->subject->is_incidental)
			continue;
		struct symptom *symptoms = node->symptoms.of;
		if (polls_for_user(node))
			symptoms[ATTENDED] = symptoms[SLEEPING_RETRY];
		else if (runs_command(node))
			symptoms[OVERDUE_WAIT].holds = false;
		else if (node_is_stalled(node) && node_has(node, LONG_WAIT) &&
			 is_attended(graph, node))
			symptoms[ATTENDED] = symptoms[LONG_WAIT];
	}
}
