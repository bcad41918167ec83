// The COMMAND that pmpd runs, and the orphans that it leaves. For the main thread only.
#pragma once
#include "daemon/select/finder.h"
#include <signal.h>
#include <sys/resource.h>

// What pmpd changed for itself, and a COMMAND gets back.
struct inheritance {
	sigset_t blocked;
	struct rlimit open_files;
};

struct child {
	pid_t pid; // 0 if there is none.
	int pidfd; // Readable once it has exited. -1 after that, or on an old kernel.
	bool exited;
	int signal; // That ended it, or 0.
	int status; // As a shell would give it.
};

// Returns once the program has been executed. The code of the error is why that failed.
MUST_USE struct error *child_start(struct child *child, char **argv,
				   const struct inheritance *inheritance);
// Collects whatever has exited.
void child_reap(struct child *child);
// Asks the command and all its descendants to end, and kills those that do not. Without a
// finder, only the command itself is known. Returns a process that has outlasted that, or 0.
pid_t child_end_tree(struct child *child, struct finder *finder);
