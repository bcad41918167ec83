// What a waiting Julia task waits for.
#pragma once
#include "common/task_wait.h"
#include "daemon/runtimes/julia/layout.h"

struct julia_wait {
	enum task_wait kind;
	const char *reason;
	uint64_t object; // The lock, channel, task or stream; 0 if it was not found.
	uint64_t awaited; // A task, or 0.
	int fd; // Or -1.
};

// `queue` is the one that the task is in, and `words` are from its registers and innermost frames.
struct julia_wait julia_queue_explain(struct remote *remote, const struct julia_layout *layout,
				      uint64_t queue, const uint64_t *words, size_t count);
