// The JavaScript calls that a place in bytecode or in compiled code stands for.
#pragma once
#include "daemon/runtimes/v8/compiled.h"
#include "daemon/runtimes/v8/scripts.h"

// Innermost first: all but the last were inlined.
struct v8_calls {
	struct label **items;
	size_t count, capacity;
};

struct v8_naming {
	struct v8_heap heap;
	struct module *binary; // V8's own.
	struct v8_scripts scripts;
	struct map calls; // A cache, by a hash of the objects that they were read from.
};

// Frees all the calls that have been given out.
void v8_naming_forget(struct v8_naming *naming);
// The Script of a SharedFunctionInfo, or 0 if it is built in.
uint64_t v8_script_of(const struct v8_heap *heap, uint64_t shared);

// These give NULL if the objects are not, or no longer, what they should be.

const struct v8_calls *v8_name_bytecode(struct v8_naming *naming, struct host *host,
					uint64_t shared, uint64_t bytecode, int64_t offset);
const struct v8_calls *v8_name_baseline(struct v8_naming *naming, struct host *host,
					uint64_t shared, const struct v8_code *code);
const struct v8_calls *v8_name_optimised(struct v8_naming *naming, struct host *host,
					 const struct v8_code *code);
// Also NULL if it has no name.
const struct v8_calls *v8_name_built_in(struct v8_naming *naming, uint64_t shared);
