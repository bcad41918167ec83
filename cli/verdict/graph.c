#include "cli/verdict/graph.h"
#include "cli/query/slack.h"
#include "cli/verdict/usual.h"

// `tid` is 0 for a whole process.
struct holder {
	size_t episode;
	pid_t pid, tid;
};

static int compare_nodes(const void *left, const void *right)
{
	const struct node *a = left, *b = right;
	if (a->subject->episode != b->subject->episode)
		return a->subject->episode < b->subject->episode ? -1 : 1;
	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	if (a->tid != b->tid)
		return a->tid < b->tid ? -1 : 1;
	return (a->subject > b->subject) - (a->subject < b->subject);
}

struct graph graph_build(const struct subjects *subjects, int64_t threshold_us)
{
	struct graph graph = { { xcalloc(subjects->count, sizeof(struct node)) } };
	FOR_EACH(subject, subjects) {
		graph.nodes.items[graph.nodes.count++] =
			(struct node){ subject, &subject->ends, subject->thread->process->pid,
				       subject->thread->tid, symptoms_find(subject, threshold_us) };
	}
	qsort(graph.nodes.items, graph.nodes.count, sizeof(struct node), compare_nodes);
	FOR_EACH(node, &graph.nodes) {
		node->symptoms.of[USUAL] = (struct symptom){ usual_excuses(node->subject), true,
							     node->subject->usual.since_us };
		struct holder process = { node->subject->episode, node->pid };
		struct nodes *threads = MAP_GET(&graph.holders, process, struct nodes);
		if (node->tid >= 0) // Tasks sort first, and do not speak for their process.
			*threads = (struct nodes){ threads->count ? threads->items : node,
						   threads->count + 1 };
		struct holder thread = { process.episode, node->pid, node->tid };
		if (!MAP_FIND(&graph.holders, thread))
			*MAP_ADD(&graph.holders, thread, struct nodes) = (struct nodes){ node, 1 };
	}
	return graph;
}

void graph_clear(struct graph *graph)
{
	map_clear(&graph->holders);
	free(graph->nodes.items);
}

struct nodes graph_holders(const struct graph *graph, const struct node *waiter,
			   const struct end *end)
{
	struct holder holder = { waiter->subject->episode, end->pid, end->tid };
	const struct nodes *threads = MAP_FIND(&graph->holders, holder);
	if (!threads || !threads->count || !end_has_holder(end) || end->flags & END_HOLDER_GONE ||
	    llabs(threads->items->subject->at_us - waiter->subject->at_us) > SAME_VIEW_US)
		return (struct nodes){ 0 };
	return *threads;
}

bool node_has_waited(const struct node *node)
{
	return (node_has(node, LONG_WAIT) || node_has(node, LOCKED_OUT)) &&
	       !node_has(node, LONG_STOP) && !node_has(node, DRAINING) && !node_has(node, USUAL);
}

bool node_is_stalled(const struct node *node)
{
	static const enum symptom_kind kinds[] = { LONG_STOP,    LOCKED_OUT,       REPEATING,
						   LONG_REQUEST, LONG_COMPUTATION, UNANSWERED,
						   ON_CYCLE,     BEHIND_CYCLE,     GROWING };
	if (node_has(node, USUAL))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (node_has(node, kinds[i]))
			return true;
	return node_has(node, OVERDUE_WAIT) && !node_has(node, DRAINING);
}

// Higher for the thread that says more about why its process does not get on. Each clue outweighs
// all of those after it.
static int interest(const struct node *node)
{
	bool stalled = node_is_stalled(node), waits_for_another = false;
	FOR_EACH(end, node->ends)
		waits_for_another |= end->pid && end->pid != node->pid;
	bool clues[] = { node_has(node, ON_CYCLE),
			 node_has(node, RUNNING) && !node_has(node, LONG_WAIT) && !stalled,
			 waits_for_another, stalled, node->pid == node->tid };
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
