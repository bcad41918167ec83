#include "cli/verdict/graph.h"
#include "cli/query/slack.h"

static int64_t key_of(pid_t pid, pid_t tid)
{
	return (int64_t)pid * (INT64_C(1) << 32) + tid;
}

static int compare_nodes(const void *left, const void *right)
{
	const struct node *a = left, *b = right;
	int64_t one = key_of(a->pid, a->tid), other = key_of(b->pid, b->tid);
	return one != other ? (one > other ? 1 : -1)
			    : (a->subject > b->subject) - (a->subject < b->subject);
}

struct graph graph_build(const struct subjects *subjects, int64_t threshold_us)
{
	struct nodes nodes = { xcalloc(subjects->count, sizeof(struct node)) };
	FOR_EACH(subject, subjects) {
		int64_t own_us = subject->policy.threshold_us;
		nodes.items[nodes.count++] =
			(struct node){ subject, &subject->ends, subject->thread->process->pid,
				       subject->thread->tid,
				       symptoms_find(subject, own_us ? own_us : threshold_us) };
	}
	qsort(nodes.items, nodes.count, sizeof *nodes.items, compare_nodes);
	return (struct graph){ nodes };
}

static struct node *first_from(const struct nodes *nodes, int64_t key)
{
	struct node *low = nodes->items;
	for (struct node *high = low + nodes->count; low < high;) {
		struct node *middle = low + (high - low) / 2;
		if (key_of(middle->pid, middle->tid) < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct nodes graph_holders(const struct graph *graph, const struct node *waiter,
			   const struct end *end)
{
	if (!end->pid || end->flags & END_HOLDER_GONE)
		return (struct nodes){ 0 };
	struct node *first = first_from(&graph->nodes, key_of(end->pid, end->tid));
	struct node *last =
		first_from(&graph->nodes, key_of(end->pid, end->tid ? end->tid : INT32_MAX) + 1);
	if (first >= last || llabs(first->subject->at_us - waiter->subject->at_us) > SAME_VIEW_US)
		return (struct nodes){ 0 };
	return (struct nodes){ first, end->tid ? 1 : last - first };
}

bool node_has_waited(const struct node *node)
{
	return (node_has(node, LONG_WAIT) || node_has(node, LOCKED_OUT)) &&
	       !node_has(node, LONG_STOP) && !node_has(node, DRAINING);
}

bool node_is_stalled(const struct node *node)
{
	static const enum symptom_kind kinds[] = { LONG_STOP,    LOCKED_OUT,       REPEATING,
						   LONG_REQUEST, LONG_COMPUTATION, UNANSWERED,
						   ON_CYCLE,     BEHIND_CYCLE };
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (node_has(node, kinds[i]))
			return true;
	return node_has(node, OVERDUE_WAIT) && !node_has(node, DRAINING);
}

static bool waits_for_another(const struct node *node)
{
	FOR_EACH(end, node->ends)
		if (end->pid && end->pid != node->pid)
			return true;
	return false;
}

// Higher for the thread that says more about why its process does not get on. Each clue outweighs
// all of those after it.
static int interest(const struct node *node)
{
	bool stalled = node_is_stalled(node);
	bool clues[] = { node_has(node, ON_CYCLE),
			 node_has(node, RUNNING) && !node_has(node, LONG_WAIT) && !stalled,
			 waits_for_another(node), stalled, node->pid == node->tid };
	int rank = 0;
	for (size_t i = 0; i < ARRAY_SIZE(clues); i++)
		rank = 2 * rank + clues[i];
	return rank;
}

// A wait on the waiter's own process leads nowhere, unless it is a cycle of one.
static struct node *best_thread(const struct graph *graph, struct node *waiter,
				const struct end *end)
{
	if (end->pid == waiter->pid && !end->tid)
		return node_has(waiter, ON_CYCLE) ? waiter : NULL;
	struct nodes threads = graph_holders(graph, waiter, end);
	struct node *best = NULL;
	FOR_EACH(thread, &threads)
		if (!best || interest(thread) > interest(best))
			best = thread;
	return best;
}

// Among equals the later wins: the last process of a pipeline leads through all the others.
void graph_link(struct graph *graph)
{
	FOR_EACH(node, &graph->nodes) {
		int best = 0;
		FOR_EACH(end, node->ends) {
			struct node *holder = best_thread(graph, node, end);
			int rank = holder     ? 3 + interest(holder)
				   : end->pid ? 1 + (end->pid != node->pid)
					      : -1;
			if (rank < best)
				continue;
			best = rank;
			node->next = holder;
			node->via = end;
		}
	}
}

bool graph_enter(const struct graph *graph, struct node *node)
{
	if (!node || node->visit == graph->visit)
		return false;
	node->visit = graph->visit;
	return true;
}
