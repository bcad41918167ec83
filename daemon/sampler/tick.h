// What a process lends to the code that looks at its threads. Private to this folder.
#pragma once
#include "daemon/capture/route.h"
#include "daemon/record/batch.h"
#include "daemon/snapshot/snapshot.h"

struct tick {
	int64_t number; // Counts the process's own.
	int64_t now_us, previous_us; // A tick stands for the time between these.
	double rate_hz;
	enum route route;
	enum queue queue; // Why its threads have lately waited for a CPU.
	int64_t *counters; // Valid only while the process is being worked on.

	struct identity *identity;
	struct batch *batch; // The process's own.
	struct program *program;
	struct capture capture; // Buffers, for one thread after another.
};
