// Addresses to names, in a worker process that has no privileges and may die.
// One thread at a time may use a symbolizer. Calls block, so never make them while sampling.
#pragma once
#include "daemon/sandbox/launcher.h"
#include "daemon/symbols/scope.h"
#include "daemon/symbols/symbols.h"
#include "daemon/unwind/module.h"

struct symbolizer_options {
	const char *const *debug_dirs; // NULL-terminated, or NULL. Must outlive the symbolizer.
	bool debuginfod; // Ask the servers in $DEBUGINFOD_URLS.
};

struct symbolizer *symbolizer_new(const struct symbolizer_options *options);
void symbolizer_free(struct symbolizer *symbolizer); // Accepts NULL.
DEFINE_AUTO(struct symbolizer *, symbolizer_free)

// Starts the worker if it is not running. A file that cannot be read, or that kills the worker,
// gives unnamed symbols and a note; an error means that no worker could be started.
MUST_USE struct error *symbolizer_lookup(struct symbolizer *symbolizer, const struct module *module,
					 const uint64_t *addresses, size_t count,
					 struct symbols **out);
// Fills in the scope, which stays empty if anything goes wrong.
void symbolizer_describe(struct symbolizer *symbolizer, struct scope *scope);
// Collects a worker that has left for lack of work. Call it now and then; it does not block.
void symbolizer_tidy(struct symbolizer *symbolizer);

// main() hands over to this when it is given SYMBOL_WORKER_ARGUMENT.
int symbol_worker_main(void);
