// Where one build of V8 keeps things. Most is from the v8dbg_* constants that Node.js exports.
#pragma once
#include "daemon/runtimes/host.h"
#include "daemon/runtimes/v8/positions.h"

// What is 0 is not in that version.
struct v8_release {
	int major, minor;

	// Offsets in objects.
	int code_data; // Deoptimisation data, or the bytecode of baseline code.
	int code_positions, code_flags, code_size;
	int code_start; // Of a pointer; or of the instructions, where they are in the Code itself.
	int bytecode_positions, script_map_url;
	int bytecode_start, function_shared, shared_name, shared_script;

	// Indexes in deoptimisation data, and in a ScopeInfo.
	int data_literals, data_shared, data_inlinings, scope_variables;

	int regexp_kind, baseline_kind; // Of Code. Those after baseline are optimised.
	int wasm_frame;
	int bytecode_register, offset_register; // The interpreter's. DWARF numbers these alike.

	struct {
		int bytecode, code, debug_info, function, instructions, interpreter_data;
		int scope_info, script, shared, shared_wrapper;
	} types;
};

// False, with a notice, if this version or build is not known.
bool v8_release_read(struct host *host, const struct mapping *v8, struct v8_release *out);
// NULL if the table was not found.
const struct v8_bytecode_sizes *v8_release_bytecode_sizes(struct module *v8);
