// Tells a shell pipeline that is hung from one that is waiting for input. Every wait in either
// looks idle by itself.
#pragma once
#include "cli/verdict/graph.h"

// These need a graph that is linked.
void pipelines_find_slow(struct graph *graph); // Sets DRAINING upstream of a slow reader.
void pipelines_find_hung(struct graph *graph); // Sets HUNG_PIPELINE.
