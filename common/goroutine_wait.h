// Go's word for why a goroutine waits, which pmpd reads from memory and pmp from a dump.
#pragma once
#include "common/task_wait.h"
#include "common/text.h"

static inline enum task_wait goroutine_wait(const char *reason)
{
	static const struct {
		const char *prefix;
		enum task_wait wait;
	} waits[] = {
		{ "select (no cases)", TASK_IDLE }, { "select", TASK_SELECT },
		{ "IO wait", TASK_READ },           { "sleep", TASK_SLEEPING },
		{ "chan send", TASK_WRITE },        { "sync.Mutex", TASK_LOCK },
		{ "sync.RWMutex", TASK_LOCK },      { "sync.WaitGroup", TASK_RESULT },
		{ "coroutine", TASK_IDLE },         { "finalizer", TASK_IDLE },
	};
	for (size_t i = 0; i < ARRAY_SIZE(waits); i++)
		if (text_starts_with(reason, waits[i].prefix))
			return waits[i].wait;
	return TASK_WAITING;
}
