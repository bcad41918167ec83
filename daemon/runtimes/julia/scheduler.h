// Julia's tasks.
#pragma once
#include "daemon/runtimes/exports.h"
#include "daemon/runtimes/julia/layout.h"
#include "daemon/runtimes/tasks.h"

// All zero is one that has yet to be found.
struct julia_scheduler {
	// The addresses of jl_all_tls_states and jl_n_threads.
	uint64_t threads, thread_count;
	uint64_t nothing; // The object of that name.
	uint64_t guard; // For julia_context_read().
	struct export get_next; // The function in which a thread waits for a task to run.
	struct julia_layout layout;
	bool is_unknown;
};

// As a provider's `tasks`.
bool julia_scheduler_list(struct julia_scheduler *scheduler, struct host *host,
			  struct task_sink *sink);
