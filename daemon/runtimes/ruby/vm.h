// One process's CRuby.
#pragma once
#include "daemon/runtimes/provider.h"
#include "daemon/runtimes/ruby/sites.h"
#include "daemon/runtimes/variables.h"

// An rb_thread_t.
struct ruby_thread {
	uint64_t address;
	pid_t tid; // In the process's own namespace.
};

struct ruby {
	struct ruby_heap heap;
	// The executable or library that has the interpreter, unless a program's own code is there
	// too.
	struct module *binary;
	size_t mutex_extra; // As in struct libc.
	struct variables vm_variables, symbol_variables; // One of each is the right one.

	// The rest is zero until the VM has started.
	uint64_t vm;
	struct pc_range evaluator;
	size_t thread_group, ractor_threads, ractor_link; // Offsets that the layout is given from.
	pid_t inner_pid;
	int64_t misfit_us; // When a VM was first there and did not fit the layout.

	VEC(struct ruby_thread) threads; // As they were last listed.
	struct map sites;
	uint64_t gvl_owner;
	int64_t gvl_passed_us;
	struct label *gvl_wait, *mutex_wait;
};
