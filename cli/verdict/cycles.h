// Finds the threads that are on a cycle of waits.
//
// A thread is trapped if all who could end its wait are trapped: the owner of a lock, or every
// thread of every process that holds a pipe. Some trapped threads only wait behind a cycle.
#pragma once
#include "cli/verdict/graph.h"

// Sets ON_CYCLE and BEHIND_CYCLE. A cycle needs no threshold if its waits are untimed and were all
// seen unwoken at once: twice by pmpd, or in a core file. Others count if their waits are long.
void cycles_find(struct graph *graph);
// Sets FREE_HOLDER, once the graph is linked.
void cycles_find_doubts(struct graph *graph);
