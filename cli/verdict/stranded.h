// Waits that nobody is left to end. They look like any idle wait, and need no history: it is the
// other threads that give them away.
#pragma once
#include "cli/verdict/graph.h"

// Sets STRANDED and SELF_LOCKED. It leaves a process alone if that has some other trouble, which
// would explain them, so find the rest first.
void stranded_find(struct graph *graph);
