// Makes the trace of a capture, or finds that an earlier one will do.
#pragma once
#include "daemon/unwind/frame.h"

void trace_unwind(struct trace *trace, struct space *space, struct stepper stepper,
		  const struct capture *capture);
// The same for a stack that was suspended in a call, so that its PC is a return address.
void trace_unwind_saved(struct trace *trace, struct space *space, struct stepper stepper,
			const struct capture *capture);
// The registers of each frame of a capture, innermost first, as far as they can be known.
struct frame_registers trace_registers(struct space *space, struct stepper stepper,
				       const struct capture *capture);
// Whether unwinding `capture` would give this trace again, judged by its return addresses.
bool trace_fits(const struct trace *trace, const struct space *space,
		const struct capture *capture);
// The threads of a pool sleep in the same calls on different stacks. Makes `trace` a copy of
// another thread's, moved to `capture`, if that would fit.
bool trace_borrow(struct trace *trace, const struct trace *model, const struct space *space,
		  const struct capture *capture);
// Fits `plan` to what the trace needed. True if capturing again by it would give more frames.
bool trace_adjust_plan(const struct trace *trace, const struct capture *capture,
		       struct capture_plan *plan);
