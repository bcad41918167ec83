// One process's Perl.
#pragma once
#include "daemon/runtimes/labels.h"
#include "daemon/runtimes/perl/layout.h"
#include "daemon/runtimes/provider.h"

// The addresses of an interpreter's variables.
struct perl_variables {
	uint64_t op, curcop, stackinfo, comppad;
};

struct perl {
	unsigned minor;
	struct pc_range own, evaluators[2];
	struct pc_range entries[3]; // The functions by which Perl's own C calls a sub.
	uint64_t op_names;
	unsigned nextstate, scope, lock; // The numbers of three ops, or 0 until they are found.
	struct labels labels;
	struct label *lock_label;

	struct perl_variables globals; // In a build without threads.
	uint64_t first_interpreter; // In one with them: the address of PL_curinterp.
	size_t curcop, top_env; // Offsets in an interpreter, or 0 until they are found.
};

// Appends the calls that `caller` would list, and the program's own level.
bool perl_read_contexts(struct perl *perl, struct host *host,
			const struct perl_variables *variables, struct chain *out);
