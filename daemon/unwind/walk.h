// Stepping from frame to frame through a copied stack.
//
// Each step applies a rule to the last frame's registers. The rule comes from a language's runtime,
// from an unwind table, or failing those from the code and the calling convention.
#pragma once
#include "daemon/unwind/budget.h"
#include "daemon/unwind/code.h"
#include "daemon/unwind/frame.h"

struct walk {
	struct space *space;
	struct stepper stepper;
	const struct capture *capture;
	struct trace *trace;
	struct budget *budget; // When it is spent, the stack is cut.
	struct frame_registers *kept; // If not NULL, it gets the registers of each frame.
	// Of the last frame.
	struct registers registers;
	struct site site;
	enum step step; // What the stepper said.
	bool left_by_record; // The last rule counted from FP, and no unwind table gave it.
};

enum walk_outcome {
	WALK_ENDED,
	WALK_NEEDS_FP,
	WALK_NEEDS_LINK,
};

// Empties the trace, and adds the frame that `registers` describe.
void walk_start(struct walk *walk, const struct registers *registers, bool interrupted);
// Adds frames for as long as it can. It can go on after the caller supplies what it needs.
enum walk_outcome walk_on(struct walk *walk);
// Reads the copy, and notes in the trace if it was too short.
bool walk_read(struct walk *walk, uint64_t address, uint64_t *out);

// Says that the frames go on at `sp`, so that the next capture copies that stack too.
void walk_note_stack(struct walk *walk, uint64_t sp);

static inline struct frame *walk_last(const struct walk *walk)
{
	return &walk->trace->frames.items[walk->trace->frames.count - 1];
}
