// The tasks of asyncio, each with its chain of awaits.
#pragma once
#include "daemon/runtimes/python/interpreter.h"

// As a provider's `tasks`.
bool asyncio_read_tasks(struct python *python, int64_t now_us, struct task_sink *sink);
