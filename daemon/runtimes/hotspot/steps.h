// Stepping through the frames of generated code.
#pragma once
#include "daemon/runtimes/hotspot/jvm.h"
#include "daemon/runtimes/provider.h"

enum step steps_find_caller(struct jvm *jvm, struct host *host, struct walk *walk,
			    struct rule *rule);
// A virtual thread gets its frames back from the heap a few at a time. The outermost of those
// returns to a stub that fetches more. `blob` is the stub that `frame` is in.
bool steps_is_return_barrier(struct jvm *jvm, const struct blob *blob, const struct frame *frame,
			     const struct frame *callee);
