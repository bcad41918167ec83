// Which variables of a lasting call change, and which never do. Only hashes of values are kept, and
// those do not leave this module.
//
// It follows stacks and not threads, since a scheduler may move a task from one thread to another.
// A stack is looked into only while it is kept busy, or its thread is suspected of a loop that
// sleeps, and less often the longer its calls have lasted.
#pragma once
#include "daemon/locals/locals.h"

// One process's. All zero, but for the describer, is empty.
struct changes {
	struct describer describer;
	struct map stacks; // By the SP of the outermost frame.
	struct scopes scopes;
};

// What the looks at one call have shown. The table variable_fact says what the fields mean.
struct variables_fact {
	uint64_t key;
	pid_t tid;
	int64_t start_us, end_us;
	int64_t replaces_us; // The end_us that it had when it was last given, or 0.
	struct stack *stack;
	size_t depth;
	char *variables;
};

// For each capture. `tick` counts the process's ticks.
void changes_observe(struct changes *changes, const struct sighting *seen, int64_t tick,
		     bool wants_cpu, bool is_suspect);
// Reads each stack's next look, if the symbol worker has answered. This may block, as the above
// may.
void changes_tick(struct changes *changes, struct target *target, int64_t now_us);
// Lends each fact that has news to `take`. Those of young calls wait, unless it `is_last`.
void changes_flush(struct changes *changes, bool is_last,
		   void (*take)(void *context, const struct variables_fact *fact), void *context);
void changes_clear(struct changes *changes); // Keeps the describer.
