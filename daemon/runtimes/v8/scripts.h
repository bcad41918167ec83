// The file and line of a position in one of V8's scripts, through its source map if it has one.
#pragma once
#include "common/map.h"
#include "daemon/runtimes/v8/tagged.h"
#include "daemon/unwind/stack.h"

// All zero is empty.
struct v8_scripts {
	struct map all;
	size_t bytes;
};

void v8_scripts_clear(struct v8_scripts *scripts);
// A label for `function` at an offset in a Script object, which may be -1. NULL if that cannot be
// read.
struct label *v8_scripts_label(struct v8_scripts *scripts, const struct v8_heap *heap,
			       struct host *host, uint64_t object, int offset,
			       const char *function);
