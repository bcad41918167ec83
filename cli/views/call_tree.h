// A call tree as rows, without the branches that weigh less than its `least_us`.
#pragma once
#include "cli/query/tree.h"
#include "cli/render/document.h"
#include "cli/render/page.h"

void call_tree_draw(const struct tree *tree, struct page *page);
// An array in the same order, each with its "depth".
json_object *call_tree_json(const struct tree *tree);
