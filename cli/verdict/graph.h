// Who waits for whom. A node is anything that has a stack and can wait. Only graph_holders() knows
// how the holder that an end names is found among them.
#pragma once
#include "cli/verdict/finding.h"
#include "cli/verdict/symptoms.h"
#include "common/map.h"

struct node {
	const struct subject *subject;
	const struct ends *ends;
	pid_t pid, tid;
	struct symptoms symptoms;
	bool trapped; // Nobody who could end its wait is free to.
	bool confirmed; // Trapped for certain, however briefly so far.
	struct node *next; // The holder that best explains its wait, or NULL.
	const struct end *via; // The end that names that holder, known or not; or NULL.
	size_t visit;

	struct finding finding; // Once it has been judged.
	bool is_relevant;
	struct finding *listed; // Its place in the result, or NULL.
};

struct nodes {
	struct node *items;
	size_t count;
};

struct graph {
	struct nodes nodes; // The threads of a process are together.
	struct map holders; // Of `struct nodes`.
	size_t visit; // A search takes a new number, and marks nodes with it.
};

// Each node has the symptoms that it shows by itself.
struct graph graph_build(const struct subjects *subjects, int64_t threshold_us);
void graph_clear(struct graph *graph);
// The threads of the holder that `end` names, where they were seen at the same time as `waiter`.
struct nodes graph_holders(const struct graph *graph, const struct node *waiter,
			   const struct end *end);
// Sets `next` and `via`. It prefers holders that are on a cycle, so find those first.
void graph_link(struct graph *graph);
// Marks the node for the current search. False if it is NULL or was marked before.
bool graph_enter(const struct graph *graph, struct node *node);

static inline bool node_has(const struct node *node, enum symptom_kind kind)
{
	return node->symptoms.of[kind].holds;
}

// It has waited for one thing for the whole threshold, and that is getting no nearer.
bool node_has_waited(const struct node *node);
// It is getting nowhere, whether or not it is part of a pipeline.
bool node_is_stalled(const struct node *node);

// Declares `node` as each in turn along the chain of waits from `first`, without going round.
#define FOR_EACH_IN_CHAIN(node_, graph, first)                                                     \
	for (struct node *node_ = ((graph)->visit++, first); graph_enter(graph, node_);            \
	     node_ = node_->next)
