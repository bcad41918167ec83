// What the parsers make of each stack that a tool printed.
#pragma once
#include "cli/query/window.h"

struct printed_task {
	int id; // The kernel's, or 0.
	const char *name;
};

// The lock that a thread waits for.
struct printed_lock {
	const char *key, *name; // The key is the same in each mention of it.
	struct printed_task holder;
	bool is_timed;
};

// One thread in one stack.
struct record {
	struct printed_task process, thread;
	uint64_t thread_key; // Tells apart threads that have no id.
	int64_t stack, state;
	struct window window; // The dump that it is in, or its second of a stream of samples.
	int64_t watched_since_us; // The tool was looking from then until the end of the window.
	double n, weight_us;
	bool is_running;
	const struct dialect *dialect; // That read it.
	bool is_dated; // Otherwise its times still count from an unknown start.

	// The rest is only in dumps, and 0 or NULL where the tool does not say.
	bool is_dump;
	bool is_deadlocked; // The runtime found that none of the dump's threads can go on.
	struct printed_lock lock;
	int64_t waited_us, cpu_us;
	bool may_sleep; // It is in native code, where it seems to run whatever it does.
	struct {
		const char *noun;
		int64_t id, creator; // The creator is a stack.
	} task; // If it is one. `thread` then stands for all of the process's tasks.
	const char *caveat; // What its reader should know about the format.
};
