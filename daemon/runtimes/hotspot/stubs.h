// Stepping out of the JVM's stubs. Some record the size of their frame, some keep a frame pointer,
// and many have no frame.
#pragma once
#include "daemon/runtimes/hotspot/jvm.h"
#include "daemon/unwind/walk.h"

bool stubs_step(struct jvm *jvm, struct walk *walk, const struct blob *blob, struct rule *rule);
// A virtual thread gets its frames back from the heap a few at a time. The outermost of those
// returns to a stub that fetches more.
bool stubs_is_return_barrier(struct jvm *jvm, const struct blob *blob, const struct frame *frame,
			     const struct frame *callee);
// Whether it moves a call's arguments between the interpreter's places and compiled code's.
bool stubs_is_adapter(const struct blob *blob);
