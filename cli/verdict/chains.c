#include "cli/verdict/chains.h"
#include "cli/verdict/cycles.h"
#include "cli/verdict/explain.h"
#include "cli/verdict/explain_ends.h"
#include "cli/verdict/pipelines.h"
#include "common/hash.h"
#include "common/map.h"
#include "common/times.h"

// How long before a send its sender may be seen to begin waiting for the reply.
#define SEND_SLACK_US SECOND_US

// The caller gives the reason.
static void overrule(struct finding *finding, enum verdict verdict, int64_t since_us, bool observed)
{
	const struct subject *subject = finding->subject;
	finding_clear(finding);
	*finding = (struct finding){ subject,
				     verdict,
				     .observed = observed,
				     .window = { since_us, subject->at_us },
				     .stack = subject->stack,
				     .blamed = stack_own_index(subject->stack) };
}

static void overrule_wait(struct finding *finding, enum verdict verdict, int64_t since_us,
			  bool observed)
{
	overrule(finding, verdict, since_us, observed);
	const char *syscall = finding->subject->state->syscall;
	finding_add_evidence(finding, "waiting in %s since %s (%s)",
			     syscall ? syscall : "the kernel", time_format_local(since_us).text,
			     observed ? "observed" : "suspected");
	explain_suspicion(finding);
}

static bool has_lasted(const struct finding *finding, int64_t threshold_us)
{
	return (finding->verdict == VERDICT_BLOCKED || finding->verdict == VERDICT_WAITING) &&
	       window_length_us(finding->window) >= threshold_us;
}

// A burst may be too short to see a trickle that shows from one burst to the next.
static bool is_draining(const struct node *node)
{
	const struct ends *ends = node->ends;
	const struct subject *subject = node->finding->subject;
	return ends->moved_us && (subject->is_burst || ends->moved_us >= ends->checked_us ||
				  subject->at_us - ends->moved_us < node->threshold_us);
}

// Everything upstream of a slow consumer is full, and only the last pipe shows the trickle.
static void excuse_slow_consumer(struct graph *graph, struct node *writer)
{
	FOR_EACH_IN_CHAIN(node, graph, writer)
	{
		if (!node->ends->count || !end_is_write(node->ends->items))
			return;
		if (is_draining(node)) {
			overrule(writer->finding, VERDICT_WAITING, writer->finding->window.since_us,
				 true);
			finding_add_evidence(writer->finding, "its output is being read, slowly");
			writer->lasted = false;
			return;
		}
	}
}

// Since when this end has been owed something, or 0. A thread that was waiting long before the
// request went out did not send it: it is a reader that takes whatever comes.
static int64_t owed_since_us(const struct node *node, const struct end *end)
{
	const struct wait_fact *wait = &node->finding->subject->facts.wait;
	int64_t waiting_us =
		wait->start_us ? MIN(wait->start_us, node->ends->start_us) : node->ends->start_us;
	if (end->flags & END_UNANSWERED && end->sent_us)
		return node->ends->steady_us && waiting_us < end->sent_us - SEND_SLACK_US
			       ? 0
			       : end->sent_us;
	if (end->flags & END_UNANSWERED || end->kind == END_CONNECT || end_is_write(end))
		return MAX(node->ends->moved_us,
			   node->ends->steady_us ? waiting_us : node->ends->start_us);
	return 0;
}

// A thread that keeps waking is looked at afresh each time its wait has aged by an eighth.
static void judge_debts(struct node *node)
{
	int64_t threshold_us = node->threshold_us;
	struct finding *finding = node->finding;
	const struct subject *subject = finding->subject;
	int64_t known_us = node->ends->steady_us ? subject->at_us : node->ends->checked_us;
	if (finding_is_stuck(finding) || subject->wait.is_certain || is_draining(node))
		return;
	FOR_EACH(end, node->ends) {
		int64_t since_us = owed_since_us(node, end);
		bool polled = end->flags & END_LOOSE;
		if (!since_us || (end_is_write(end) && !polled) ||
		    subject->at_us - since_us < threshold_us ||
		    known_us - since_us <
			    threshold_us - threshold_us / subject->latency.recheck_parts)
			continue;
		overrule_wait(finding, VERDICT_BLOCKED, since_us,
			      end->sent_us ||
				      node->ends->start_us <= subject->at_us - threshold_us);
		return;
	}
}

static bool has_company(const struct graph *graph, const struct node *node)
{
	struct nodes threads = graph_holders(graph, node, node->via);
	FOR_EACH(thread, &threads)
		if (!thread->trapped)
			return true;
	return false;
}

static void declare_deadlock(const struct graph *graph, const struct node *node)
{
	struct finding *finding = node->finding;
	int64_t since_us = MIN(finding->window.since_us, node->ends->start_us);
	bool has_doubt = !node->confirmed && has_company(graph, node);
	bool observed = node->confirmed || (finding->observed && !has_doubt);
	if (!has_doubt) {
		overrule_wait(finding, VERDICT_DEADLOCK, since_us, observed);
		return;
	}
	overrule(finding, VERDICT_DEADLOCK, since_us, false);
	finding_add_evidence(finding,
			     "on a cycle of waits since %s (suspected: another thread of the "
			     "holder could still let go)",
			     time_format_local(since_us).text);
}

static void block_pipeline(struct graph *graph, struct node *head)
{
	FOR_EACH_IN_CHAIN(node, graph, head)
	{
		struct finding *finding = node->finding;
		if (!node->via || !node->lasted || finding_is_stuck(finding))
			return;
		overrule_wait(finding, VERDICT_BLOCKED, finding->window.since_us,
			      finding->observed);
		if (node->via->flags & END_ORPHAN)
			return;
	}
}

static void correct_verdicts(struct graph *graph, int64_t threshold_us)
{
	FOR_EACH(node, &graph->nodes) {
		node->threshold_us = subject_threshold_us(node->finding->subject, threshold_us);
		node->lasted = has_lasted(node->finding, node->threshold_us);
	}
	graph_link(graph);
	FOR_EACH(node, &graph->nodes) {
		if (node->finding->verdict == VERDICT_BLOCKED)
			excuse_slow_consumer(graph, node);
		else
			judge_debts(node);
	}
	cycles_find(graph);
	graph_link(graph);
	FOR_EACH(node, &graph->nodes) {
		if (node->on_cycle)
			declare_deadlock(graph, node);
		else if (node->confirmed && end_is_lock(node->ends->items) &&
			 !finding_is_stuck(node->finding))
			overrule_wait(node->finding, VERDICT_BLOCKED,
				      node->finding->window.since_us, true);
	}
	FOR_EACH(node, &graph->nodes)
		if (!finding_is_stuck(node->finding) && pipeline_is_hung(graph, node))
			block_pipeline(graph, node);
}

// How many threads want the lock that this one is stuck on, as counted so far. NULL if it is not.
static size_t *demand_for(struct map *counts, const struct node *waiter)
{
	if (!waiter->next || waiter->next == waiter || !end_is_lock(waiter->via) ||
	    !finding_is_stuck(waiter->finding))
		return NULL;
	uint64_t key = hash_text(hash_word(0, (uintptr_t)waiter->next), waiter->via->name);
	size_t *count = MAP_FIND(counts, key);
	return count ? count : MAP_ADD(counts, key, size_t);
}

static void explain_holders(const struct graph *graph)
{
	struct map counts = { 0 };
	size_t *count;
	FOR_EACH(node, &graph->nodes)
		if ((count = demand_for(&counts, node)))
			++*count;
	FOR_EACH(node, &graph->nodes) {
		if ((count = demand_for(&counts, node)) && *count) {
			explain_holding(node, *count);
			*count = 0;
		}
	}
	map_clear(&counts);
}

static void explain(struct graph *graph)
{
	FOR_EACH(node, &graph->nodes) {
		node->finding->waits_for_pid = node->via ? node->via->pid : 0;
		node->finding->waits_for_tid = node->next  ? node->next->tid
					       : node->via ? node->via->tid
							   : 0;
		explain_ends(node);
		explain_chain(graph, node);
	}
	explain_holders(graph);
}

// A thread that the user filtered out stays out. Another process is shown if it holds up a stuck
// thread, or is a child that is being waited for.
static void keep_relevant(struct graph *graph, struct node *head)
{
	head->kept = true;
	FOR_EACH_IN_CHAIN(node, graph, head)
	{
		node->kept |= node->pid != head->pid;
		if (!finding_is_stuck(node->finding) && node->via && node->via->kind != END_CHILD &&
		    !(node->via->flags & (END_DESCENDANT | END_SIBLING | END_ORPHAN)))
			return;
	}
}

static void drop_bystanders(struct graph *graph, struct findings *findings)
{
	FOR_EACH(node, &graph->nodes)
		if (!node->finding->subject->is_bystander)
			keep_relevant(graph, node);
	FOR_EACH(node, &graph->nodes)
		if (!node->kept)
			finding_clear(node->finding);
	size_t count = 0;
	FOR_EACH(finding, findings)
		if (finding->subject)
			findings->items[count++] = *finding;
	findings->count = count;
}

void chains_judge(struct findings *findings, int64_t threshold_us)
{
	struct graph graph = graph_build(findings);
	correct_verdicts(&graph, threshold_us);
	explain(&graph);
	drop_bystanders(&graph, findings);
	free(graph.nodes.items);
}

static const struct finding *first_of_cycle(struct graph *graph, struct node *member)
{
	const struct finding *first = member->finding;
	FOR_EACH_IN_CHAIN(node, graph, member)
	if (node->on_cycle)
		first = MIN(first, node->finding);
	return first;
}

// A holder that is not stuck itself ends the chain, unless it only waits for one that is.
static const struct finding *find_cause(struct graph *graph, struct node *head)
{
	struct node *cause = head, *last = head;
	FOR_EACH_IN_CHAIN(node, graph, head)
	{
		if (finding_is_stuck(node->finding) || finding_is_stuck(last->finding))
			cause = node;
		last = node;
	}
	if (cause->on_cycle)
		return first_of_cycle(graph, cause);
	// Waits that go round without being a deadlock have no far end.
	return cause == head || (cause == last && last->next && finding_is_stuck(last->finding))
		       ? NULL
		       : cause->finding;
}

void chains_find_causes(struct findings *findings)
{
	struct graph graph = graph_build(findings);
	graph_link(&graph);
	FOR_EACH(node, &graph.nodes)
		if (finding_is_stuck(node->finding))
			node->finding->cause = find_cause(&graph, node);
	free(graph.nodes.items);
}
