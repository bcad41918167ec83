// Who waits for whom, as boxes and the arrows between them.
#pragma once
#include "cli/render/page.h"
#include "cli/verdict/assessment.h"

struct box {
	struct page *text; // A line each for the verdict, who it is, and where.
	const char *arrow; // What it waits for, which the next box has. NULL at the end.
	bool is_stuck;
};

// From a thread that nobody waits for to the cause.
struct diagram {
	VEC(struct box) boxes;
	size_t cycle; // If the last box has an arrow: the box, from 0, to which that leads back.
};

struct diagrams {
	struct diagram *items;
	size_t count, capacity;
	size_t left_out;
};

// Threads that wait at one place for one holder share a box. Those that are stuck now come first.
struct diagrams diagrams_find(const struct assessment *assessment);
// Also what `AUTO(diagrams_clear) struct diagrams` runs.
void diagrams_clear_auto(struct diagrams *diagrams);
