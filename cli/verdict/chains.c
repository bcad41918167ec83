#include "cli/verdict/chains.h"
#include "common/hash.h"

static void note_chain(struct graph *graph, struct node *head)
{
	struct finding *finding = &head->finding;
	if (!head->via)
		return;
	finding->waits_for_pid = head->via->pid;
	finding->waits_for_tid = head->next ? head->next->tid : head->via->tid;
	if (!head->next || node_has(head, ON_CYCLE) || head->next->pid == head->pid ||
	    !head->next->via)
		return;
	FOR_EACH_IN_CHAIN(node, graph, head) {
		if (!node->via || node_has(node, ON_CYCLE) ||
		    (!node->next && node->via->pid == node->pid)) {
			finding->last = node->subject;
			finding->last_verdict = node->finding.verdict;
			return;
		}
		PUSH(&finding->chain, { node->subject, node->via });
	}
}

// `places` has, for each holder and lock, its place in that holder's `held`, from 1.
static void note_wanted_lock(struct map *places, const struct node *waiter)
{
	if (!waiter->next || waiter->next == waiter || !end_is_lock(waiter->via) ||
	    !finding_is_stuck(&waiter->finding))
		return;
	struct finding *holder = &waiter->next->finding;
	uint64_t key = hash_text(hash_word(0, (uintptr_t)holder), waiter->via->name);
	size_t *place = MAP_GET(places, key, size_t);
	if (!*place) {
		PUSH(&holder->held, { waiter->subject, waiter->via });
		*place = holder->held.count;
	}
	holder->held.items[*place - 1].count += (size_t)MAX(waiter->subject->task.count, 1);
}

// A thread that the user filtered out stays out. Another process is shown if it holds up a stuck
// thread, or is a child that is being waited for.
static void mark_relevant(struct graph *graph, struct node *head)
{
	head->is_relevant = true;
	FOR_EACH_IN_CHAIN(node, graph, head) {
		node->is_relevant |= node->pid != head->pid ||
				     (node->tid < 0 && finding_is_stuck(&head->finding));
		if (!finding_is_stuck(&node->finding) && node->via &&
		    node->via->kind != END_CHILD &&
		    !(node->via->flags & (END_DESCENDANT | END_SIBLING | END_ORPHAN)))
			return;
	}
}

// A task is shown only if it is stuck, and no thread has been found stuck in the same call or on
// the same connections. In a dump there may be nothing but tasks.
static bool is_wanted(const struct graph *graph, const struct node *node)
{
	const struct finding *finding = &node->finding;
	if (node->subject->is_bystander || node->tid >= 0 || node->subject->dumped.count)
		return !node->subject->is_bystander;
	struct nodes threads = graph_holders(graph, node, &(struct end){ .pid = node->pid });
	FOR_EACH(thread, &threads)
		if (state_is_connection(node->subject->state) && node_has(thread, UNANSWERED))
			return false;
	FOR_EACH(thread, &threads)
		for (size_t i = 0;
		     finding->call && thread->finding.call && i < thread->finding.stack->depth; i++)
			if (thread->finding.stack->frames[i]->function ==
			    finding_frame(finding)->function)
				return false;
	return finding_is_stuck(finding);
}

void chains_follow(struct graph *graph)
{
	AUTO(map_clear) struct map places = { 0 };
	FOR_EACH(node, &graph->nodes) {
		note_chain(graph, node);
		note_wanted_lock(&places, node);
		if (is_wanted(graph, node))
			mark_relevant(graph, node);
	}
}

// A holder that is not stuck itself ends the chain, unless it only waits for one that is.
const struct finding *chains_cause(struct graph *graph, struct node *head)
{
	struct node *cause = head, *last = head;
	FOR_EACH_IN_CHAIN(node, graph, head) {
		if (!node->listed)
			break;
		if (finding_is_stuck(&node->finding) || finding_is_stuck(&last->finding))
			cause = node;
		last = node;
	}
	if (node_has(cause, ON_CYCLE)) {
		const struct finding *first = cause->listed;
		FOR_EACH_IN_CHAIN(node, graph, cause) {
			if (node->listed && node_has(node, ON_CYCLE))
				first = MIN(first, node->listed);
		}
		return first;
	}
	// Waits that go round without being a deadlock have no far end.
	bool goes_round = last->next && last->next->listed && finding_is_stuck(&last->finding);
	return cause == head || (cause == last && goes_round) ? NULL : cause->listed;
}
