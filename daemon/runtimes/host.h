// The process and the thread, as a provider sees them during one call.
#pragma once
#include "daemon/runtimes/remote.h"
#include "daemon/target/procfs.h"
#include "daemon/unwind/space.h"

#define JIT_MODULE "[jit]"

struct host {
	struct target *target;
	const struct space *space;
	struct remote *remote; // Empty, and with a full budget, at the start of each snapshot.
	int64_t now_us;

	const struct capture *capture; // What the native frames were found in, or NULL.
	void *thread; // The provider's own, for the thread being looked at.
	pid_t *inner_tid; // Where host_inner_tid() keeps its answer.

	VEC(char *) notices;
};

// Adds to what pmp will tell the reader about this process, unless it has been said.
void host_notice(struct host *host, const char *format, ...) PRINTF(2, 3);
// The thread's id in the process's own namespace.
pid_t host_inner_tid(struct host *host);

// The code of the first module whose file name fits this extended glob, or NULL.
const struct mapping *host_find_module(const struct host *host, const char *glob);
// The same for a module that exports `symbol`. The executable is tried whatever its name.
const struct mapping *host_find_exporter(const struct host *host, const char *glob,
					 const char *symbol);
// The address of a variable that the module exports, or 0.
uint64_t host_find_variable(const struct host *host, const struct mapping *module,
			    const char *name);
