// Follows the waits of a graph whose nodes have been judged. It changes no verdict.
#pragma once
#include "cli/verdict/graph.h"

// Says in each finding whom it waits for and what it holds, and sets `is_relevant`.
void chains_follow(struct graph *graph);
// The `cause` of a stuck finding, once the relevant ones have been listed.
const struct finding *chains_cause(struct graph *graph, struct node *head);
