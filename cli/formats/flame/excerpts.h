// The source of a graph's hot lines, where it is at hand.
#pragma once
#include "cli/formats/flame/flame_graph.h"

// Writes them as a JSON object, by the index of their place.
void excerpts_write(const struct graph *graph, FILE *file);
