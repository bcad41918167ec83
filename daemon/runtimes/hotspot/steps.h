// Stepping through the frames of generated code, and saying which Java calls each one is.
#pragma once
#include "daemon/runtimes/hotspot/jvm.h"
#include "daemon/runtimes/provider.h"

enum step steps_find_caller(struct jvm *jvm, struct host *host, struct walk *walk,
			    struct rule *rule);
enum expansion steps_expand(struct jvm *jvm, const struct capture *capture,
			    const struct frame *frame, struct frames *out);
// Appends the frames of a virtual thread's stack chunk, whose copy begins with the innermost's
// link. False if they do not lead to its end.
bool steps_expand_frozen(struct jvm *jvm, const struct capture *chunk, struct frames *out);
