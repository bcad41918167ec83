// The variables of some of a thread's frames, as of one capture.
//
// Only the symbol worker can say where a native frame's variables are, and the thread will have
// moved on by the time that it does. So the frames' registers and their part of the stack are kept
// until then. An interpreter's frames are read at once.
#pragma once
#include "common/map.h"
#include "daemon/snapshot/snapshot.h"
#include "daemon/symbols/scope.h"

struct locals_frame {
	struct place place; // Borrowed from the stack.
	size_t depth; // As in common/facts.h.
	struct readings readings;
	// The rest is private, and is for a native frame.
	struct registers registers;
	uint64_t cfa, bias;
	struct scope *scope;
};

struct locals {
	struct stack *stack;
	int64_t at_us;
	VEC(struct locals_frame) frames; // Innermost first.
	// The rest is private.
	bool with_text, red_zone_is_late;
	struct range copy, red_zone;
};

// A thread that has just had its snapshot taken.
struct sighting {
	struct program *program;
	struct snapshot *snapshot;
	const struct capture *capture;
	bool is_still; // It has not run since the capture.
	int64_t now_us;
};

// Takes up to `count` frames, from the one at `depth` outward. Without `with_text`, readings have
// only hashes.
struct locals *locals_take(const struct sighting *seen, size_t depth, size_t count, bool with_text);
// The same, with text, for the oldest of a group of tasks that has just been read.
struct locals *locals_take_task(struct program *program, const struct listed_group *group,
				int64_t now_us);
void locals_free(struct locals *locals); // Accepts NULL.

// The scopes that have been asked for. All zero is empty, and may be cleared at any time.
struct scopes {
	struct map asked;
};

void scopes_clear(struct scopes *scopes);

// Asks for the scopes of its frames, unless that has been done. True once all are answered.
bool locals_describe(struct locals *locals, struct scopes *scopes, struct describer describer);
// Then this fills in the readings, once. Memory outside the stack is read as it is now.
void locals_read(struct locals *locals, struct target *target);
