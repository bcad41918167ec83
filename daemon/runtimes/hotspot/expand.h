// Which Java calls a frame of generated code is.
#pragma once
#include "daemon/runtimes/hotspot/jvm.h"
#include "daemon/runtimes/provider.h"

enum expansion expand_frame(struct jvm *jvm, const struct capture *capture,
			    const struct frame *frame, struct frames *out);
// Appends the frames of a virtual thread's stack chunk, whose copy begins with the innermost's
// link. False if they do not lead to its end.
bool expand_frozen(struct jvm *jvm, const struct capture *chunk, struct frames *out);
