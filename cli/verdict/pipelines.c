#include "cli/verdict/pipelines.h"

enum {
	LONGEST_PIPELINE = 64,
	KIN = END_DESCENDANT | END_SIBLING | END_ORPHAN,
};

struct walk {
	struct graph *graph;
	bool has_pipe, has_orphan;
	bool expects_output; // Otherwise it may be a reader of a child that has nothing to say.
};

static bool all_are(const struct node *node, enum end_kind kind, unsigned flags)
{
	FOR_EACH(end, node->ends)
		if (end->kind != kind || !end->pid || (flags && !(end->flags & flags)))
			return false;
	return node->ends->count;
}

// What an event loop polls says more than that it is one.
static bool awaits_outside_input(const struct node *node)
{
	FOR_EACH(end, node->ends)
		if (end->kind == END_PIPE_READ && end->pid != node->pid && !(end->flags & KIN))
			return true;
	return node->subject->wait.traits & TRAIT_OUTSIDE_INPUT &&
	       !(node->ends->count && node->ends->items->flags & END_LOOSE);
}

static bool is_still(struct walk *walk, struct node *node, int depth)
{
	if (!graph_enter(walk->graph, node))
		return true;
	if (node_is_stalled(node))
		return walk->expects_output = true;
	if (!node_has_waited(node) || depth > LONGEST_PIPELINE)
		return false;
	if (all_are(node, END_PIPE_READ, END_ORPHAN))
		return walk->has_orphan = true;
	bool reads_kin = all_are(node, END_PIPE_READ, KIN);
	walk->has_pipe |= reads_kin;
	walk->expects_output |= reads_kin && (node->subject->wait.awaited == AWAITS_RESULT ||
					      !all_are(node, END_PIPE_READ, END_DESCENDANT));
	if (!reads_kin && !all_are(node, END_CHILD, 0))
		return !awaits_outside_input(node);
	FOR_EACH(end, node->ends) {
		struct nodes threads = graph_holders(walk->graph, node, end);
		// That the reader has not woken says enough about a writer that was not recorded.
		if (!threads.count && !reads_kin)
			return false;
		FOR_EACH(thread, &threads)
			if (!is_still(walk, thread, depth + 1))
				return false;
	}
	return true;
}

// Whether the thread waits for a pipeline of its own in which nothing has moved for the threshold.
// That is a hang if only orphans hold the pipe open. Otherwise it could be a quiet log filter, and
// counts only if the user asked about this very process.
static bool heads_hung_pipeline(struct graph *graph, struct node *head)
{
	const struct subject *subject = head->subject;
	bool reads_own = all_are(head, END_PIPE_READ, END_DESCENDANT | END_ORPHAN);
	if (subject->wait.is_certain || (!reads_own && !all_are(head, END_CHILD, 0)))
		return false;
	// A program with more threads, or in a poll, may be content to have a quiet helper.
	struct nodes threads = graph_holders(graph, head, &(struct end){ .pid = head->pid });
	bool is_simple = threads.count == 1 && !(reads_own && head->ends->items->flags & END_LOOSE);
	// Not so a call that collects a child's output.
	bool is_due = subject->wait.awaited == AWAITS_RESULT;
	is_simple |= is_due;
	struct walk walk = { graph };
	graph->visit++;
	if ((!is_simple && !subject->is_named) || !is_still(&walk, head, 0))
		return false;
	return walk.has_orphan ||
	       (walk.has_pipe && walk.expects_output && is_simple && subject->is_named);
}

// Everything upstream of a slow reader is full, and only the last pipe shows the trickle.
static bool feeds_slow_reader(struct graph *graph, struct node *writer)
{
	FOR_EACH_IN_CHAIN(node, graph, writer) {
		if (!node->ends->count || !end_is_write(node->ends->items))
			return false;
		if (node_has(node, DRAINING))
			return true;
	}
	return false;
}

// A reader can take a trickle for hours without making enough room to wake the writer. Only
// watching shows that, unless the reader has slept as long, or TCP says when it last sent.
static bool may_be_draining(const struct graph *graph, const struct node *writer)
{
	const struct subject *subject = writer->subject;
	int64_t cutoff_us = subject->at_us - writer->symptoms.threshold_us;
	if (subject->facts.wait.met_us <= cutoff_us)
		return false;
	FOR_EACH(end, writer->ends) {
		if (!end_is_write(end) || (end->sent_us && end->sent_us <= cutoff_us))
			continue;
		struct nodes readers = graph_holders(graph, writer, end);
		if (!readers.count)
			return true;
		FOR_EACH(reader, &readers)
			if (!node_has(reader, LONG_WAIT) &&
			    !subject_is_housekeeping(reader->subject))
				return true;
	}
	return false;
}

void pipelines_find_slow(struct graph *graph)
{
	FOR_EACH(node, &graph->nodes)
		if (node_has(node, OVERDUE_WAIT) && feeds_slow_reader(graph, node))
			node->symptoms.of[DRAINING] =
				(struct symptom){ true, true, node->symptoms.of[ALWAYS].since_us };
	FOR_EACH(node, &graph->nodes) {
		struct symptom *symptoms = node->symptoms.of;
		if (!node_has(node, DRAINING) && may_be_draining(graph, node))
			symptoms[LONG_WAIT] = symptoms[OVERDUE_WAIT] = symptoms[UNANSWERED] =
				(struct symptom){ 0 };
	}
}

void pipelines_find_hung(struct graph *graph)
{
	FOR_EACH(head, &graph->nodes) {
		if (!heads_hung_pipeline(graph, head))
			continue;
		FOR_EACH_IN_CHAIN(node, graph, head) {
			if (!node->via || !node_has_waited(node) || node_is_stalled(node))
				break;
			node->symptoms.of[HUNG_PIPELINE] = node->symptoms.of[ALWAYS];
			if (node->via->flags & END_ORPHAN)
				break;
		}
	}
}
