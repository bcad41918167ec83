// Much that stands still on a host is waiting for someone at a terminal.
#pragma once
#include "cli/verdict/graph.h"

// Finds ATTENDED, and clears what is only a command's length, in a graph that is linked.
void terminals_find(struct graph *graph);
