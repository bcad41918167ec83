// A job at a glance: its processes as a tree, each with its own line and what it waits for.
#pragma once
#include "cli/render/page.h"
#include "cli/verdict/assessment.h"

// It keeps to about half a screen, by folding what is alike and leaving out what matters least.
void process_tree_draw(const struct assessment *assessment, struct page *page);
