// Stepping from frame to frame through a copied stack.
//
// libdw makes every step that an unwind table describes. It stops early without saying so when it
// has lost a register, so each frame's registers are kept here, and it is started again from them.
#pragma once
#include "daemon/unwind/code.h"
#include "daemon/unwind/trace.h"

struct walk {
	struct space *space;
	struct stepper stepper;
	const struct capture *capture;
	struct trace *trace;
	// Of the last frame.
	struct registers registers;
	struct site site;
	enum step step; // What the stepper said, and the registers that it gave.
	struct registers caller;
	// The latest addresses that were read to leave it. One had the return address.
	uint64_t reads[32];
	size_t read_count;
	bool restarted; // libdw is about to report the last frame again.
	bool ended;
};

enum walk_outcome {
	WALK_ENDED,
	WALK_NEEDS_FP
};

// Empties the trace, and adds the frame that `registers` describe.
void walk_start(struct walk *walk, const struct registers *registers, bool interrupted);
// Adds frames for as long as it can. It can go on after the caller supplies the frame pointer.
enum walk_outcome walk_on(struct walk *walk);
// Reads the copy, and notes in the trace if it was too short.
bool walk_read(struct walk *walk, uint64_t address, uint64_t *out);

// Says that the frames go on at `sp`, so that the next capture copies that stack too.
void walk_note_stack(struct walk *walk, uint64_t sp);

static inline struct frame *walk_last(const struct walk *walk)
{
	return &walk->trace->frames.items[walk->trace->frames.count - 1];
}
