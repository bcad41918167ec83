// Much that stands still on a host is waiting for someone at a terminal.
#pragma once
#include "cli/verdict/graph.h"

// Finds ATTENDED, in a graph that is linked.
void terminals_find(struct graph *graph);
