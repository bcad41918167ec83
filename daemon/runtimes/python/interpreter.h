// One process's CPython: where it is, and which threads it has.
#pragma once
#include "daemon/runtimes/provider.h"
#include "daemon/runtimes/python/functions.h"

struct code_range {
	uint64_t start, end;
};

// A PyThreadState.
struct python_state {
	uint64_t address, interpreter, pthread;
	pid_t tids[2]; // As Python and the C library have it, in the process's own namespace.
};

struct python {
	struct heap heap;
	// The executable or library that has the interpreter, unless a program's own code is there
	// too.
	struct module *binary;
	// The function that evaluates frames, and the rarely run part that compilers split off.
	struct code_range evaluator[2];
	size_t pthread_tid; // Where the C library keeps a thread's id.
	struct label *gil_wait, *lock_wait;
	struct map functions;

	VEC(struct python_state) states;
	uint64_t active; // The dict of threads in the threading module, or 0.
};

// NULL if the process has no CPython, or one that cannot be read, which gets a notice.
void *python_find(struct host *host);
void python_free(void *self);

// The state of the thread with this id in the process's own namespace, if it has any frames.
// `search` allows the list of threads to be read again.
bool python_find_state(struct python *python, pid_t inner_tid, bool search,
		       struct python_state *state);
uint64_t python_top_frame(struct python *python, const struct python_state *state); // Or 0.
uint64_t python_gil(struct python *python, const struct python_state *state); // Its address.
char *python_thread_name(struct python *python, const struct python_state *state); // Or NULL.
