// A snapshot as a thread dump.
#pragma once
#include "cli/query/snapshot.h"
#include "cli/render/document.h"
#include "cli/render/page.h"

// Threads with equal stacks and waits together, the idle ones last.
void thread_dump_draw(const struct snapshot *snapshot, struct page *page);
// An array with an object for each thread.
json_object *thread_dump_json(const struct snapshot *snapshot);
