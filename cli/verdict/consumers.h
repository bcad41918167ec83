// Tells a worker with a backlog from a computation that does not end.
//
// Neither sleeps or moves data, and pmpd may have come too late to see the worker wait. But it
// keeps finishing calls, and another thread has to be handing it work.
#pragma once
#include "cli/verdict/graph.h"

// Clears the LONG_COMPUTATION of each such worker.
void consumers_find(struct graph *graph);
