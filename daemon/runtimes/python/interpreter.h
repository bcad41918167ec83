// One process's CPython: where it is, and which threads it has.
#pragma once
#include "daemon/runtimes/libc.h"
#include "daemon/runtimes/provider.h"
#include "daemon/runtimes/python/functions.h"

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
	struct pc_range evaluator[2];
	struct libc libc;
	struct label *gil_wait, *lock_wait;
	struct map functions;

	VEC(struct python_state) states;
	uint64_t active; // The dict of threads in the threading module, or 0.
	struct map holders; // The state of the thread that is inside `with`, by the lock's address.
	int64_t holders_us;
	struct {
		uint64_t modules_seen; // How many there were when it was last found not to be
				       // loaded.
		uint64_t tasks; // Its set of weak references, or 0.
		size_t list_head; // Where a thread's state has its list of tasks, or 0.
	} asyncio;
};

// NULL if the process has no CPython, or one that cannot be read, which gets a notice.
void *python_find(struct host *host);
void python_free(void *self);

// The state of the thread with this id in the process's own namespace, if it has any frames.
// `search` allows the list of threads to be read again.
bool python_find_state(struct python *python, pid_t inner_tid, bool search,
		       struct python_state *state);
void python_list_states(struct python *python); // Reads `states` again.
// The id of the listed thread that has this state or pthread_t, or 0.
pid_t python_tid(const struct python *python, uint64_t state_or_pthread);
uint64_t python_top_frame(struct python *python, const struct python_state *state); // Or 0.
uint64_t python_gil(struct python *python, const struct python_state *state); // Its address.
bool python_is_attached(struct python *python,
			const struct python_state *state); // It may interpret.
// The globals of a module that is loaded, or 0.
uint64_t python_module(struct python *python, uint64_t interpreter, const char *name);
char *python_thread_name(struct python *python, const struct python_state *state); // Or NULL.
