// One process's PHP.
#pragma once
#include "daemon/runtimes/labels.h"
#include "daemon/runtimes/php/layout.h"
#include "daemon/runtimes/provider.h"

struct php {
	struct pc_range own, evaluator, jit;
	struct pc_range cold; // The ops that the compiler took to be rare, and put elsewhere.
	struct pc_range script; // The function that runs a request's script.
	struct site body; // How to leave the evaluator's frame, in any of those three.
	uint64_t globals, modules, sapi, sapi_globals; // The addresses of variables.
	const struct php_layout *layout; // NULL until PHP has started.
	bool is_unknown;
	struct label *request; // NULL unless it serves the web.
	bool is_untimed; // It does, and had not noted when its request began.
	uint64_t script_caller; // A return address.
	struct labels labels;
};

// Appends the calls that debug_backtrace() would list, and the script's own level.
bool php_read_frames(struct php *php, struct host *host, struct chain *out);
