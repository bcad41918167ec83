// The tasks of a snapshot, such as goroutines, in groups of equal ones.
#pragma once
#include "cli/query/snapshot.h"
#include "cli/render/document.h"
#include "cli/render/page.h"

void task_dump_draw(const struct snapshot *snapshot, struct page *page);
json_object *task_dump_json(const struct snapshot *snapshot);
// What both a dump and a finding say of a group, apart from its stack.
json_object *task_json(const struct task_group *group);
// "main.serve server.go:40". The caller frees it.
char *task_describe_frame(const struct frame *frame);
double task_growth_per_minute(const struct task_group *group);
