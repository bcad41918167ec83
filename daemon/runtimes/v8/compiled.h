// The machine code that V8 has compiled, found from an address in it.
//
// A function does not lead to the code that is running: that may have been made for one of its
// loops (OSR), or thrown away since the call began.
#pragma once
#include "common/map.h"
#include "daemon/runtimes/v8/tagged.h"

enum v8_tier {
	V8_BUILT_IN, // The interpreter is among those. Also what is not V8's at all.
	V8_BASELINE,
	V8_OPTIMISED, // By Maglev or TurboFan.
	V8_REGEXP,
};

struct v8_code {
	enum v8_tier tier;
	// The rest is not for a built-in.
	uint64_t object; // The Code.
	uint64_t data; // The bytecode of baseline code; the deoptimisation data of optimised code.
	uint64_t offset; // Of the address.
	uint64_t end; // Of the instructions.
	bool is_maglev;
};

// `headers` is a cache, which the caller clears when it likes.
struct v8_code v8_code_find(struct map *headers, const struct v8_heap *heap,
			    const struct host *host, uint64_t address);
// The bytecode that a SharedFunctionInfo has now.
uint64_t v8_bytecode_of(const struct v8_heap *heap, uint64_t shared);
