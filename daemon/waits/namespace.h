// The ids that a target keeps in memory, or passes to the kernel, are those of its PID namespace.
#pragma once
#include "common/map.h"
#include <sys/types.h>

// How many PID namespaces below pmpd's the thread is.
int namespace_depth(pid_t tid);
// The id of a thread as seen from `depth` namespaces down, or 0.
pid_t namespace_id(pid_t tid, int depth);
// Whether two threads are in the same namespace of a kind, such as "pid" or "net".
bool namespace_is_shared(pid_t a, pid_t b, const char *kind);

// One process's threads, by the ids that it knows them by.
struct namespace_threads {
	pid_t pid;
	int depth;
	struct map tids; // The owner clears it.
	bool is_fresh; // Until the owner resets this, the threads are not listed again.
};

// Our id for the live thread that is known there as `id`, or 0.
pid_t namespace_find_thread(struct namespace_threads *threads, pid_t id);
// The same, among all processes in the namespace of `viewer`. Sets *pid to the one that has it.
pid_t namespace_find_anywhere(pid_t viewer, pid_t id, int depth, pid_t *pid);
