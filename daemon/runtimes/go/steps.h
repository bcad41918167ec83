// From a Go frame on a thread's stack to its caller. `frame` describes the walk's last.
#pragma once
#include "daemon/runtimes/go/layout.h"
#include "daemon/runtimes/provider.h"

static inline uint64_t go_bias(const struct frame *frame)
{
	return frame->pc - !frame->interrupted - frame->place.address;
}

enum step go_step_to_caller(struct walk *walk, const struct go_frames *frames,
			    struct go_frame frame, struct rule *rule);
// For GO_SWITCH. `layout` is NULL if it is not known.
enum step go_step_to_goroutine(struct host *host, struct walk *walk, const struct go_frames *frames,
			       struct go_frame frame, const struct g_layout *layout,
			       struct rule *rule);
