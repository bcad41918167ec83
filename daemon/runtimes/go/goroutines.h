// Lists the goroutines of a process, as its own traceback would.
#pragma once
#include "daemon/runtimes/go/layout.h"
#include "daemon/runtimes/tasks.h"

// `code` is the mapping of the Go program, and `frames` its table.
bool goroutines_list(struct host *host, const struct mapping *code, const struct go_frames *frames,
		     const struct g_layout *layout, struct task_sink *sink);
