// What a suspended asyncio task waits for.
#pragma once
#include "daemon/runtimes/python/values.h"

// A task or a future, of either implementation. What it lacks is 0.
struct future {
	uint64_t address, loop;
	bool is_pending, is_task;
	uint64_t coroutine, waiter, name;
};

struct future awaits_read_future(struct heap *heap, uint64_t address);
// The 7 of a task that is called "Task-7", or 0 if the program named it.
int64_t awaits_task_number(struct heap *heap, const struct future *task);
// Fills in the wait of a task that has these frames, at least one. Returns the asyncio.Lock that
// it wants, or 0.
uint64_t awaits_describe(struct python *python, const struct future *task,
			 const struct still_frames *frames, int64_t now_us,
			 struct runtime_task *out);
