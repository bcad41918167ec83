// What a frame that stands still holds: its variables, its stack of values, and its `with` blocks.
#pragma once
#include "daemon/runtimes/python/interpreter.h"

struct still_frame {
	uint64_t address;
	struct label *label; // A reference.
	size_t local_count;
	uint64_t stack; // The address of its first value.
	size_t stack_size;
	size_t guarded; // So many values lie under its `try` and `with` blocks, and are surely
			// live.
};

// Innermost first. All zero is empty.
struct still_frames {
	struct still_frame *items;
	size_t count, capacity;
};

// These append, and are false if a frame was not what it should be.
bool values_add_frame(struct python *python, uint64_t frame, int64_t now_us,
		      struct still_frames *out);
bool values_add_thread(struct python *python, const struct python_state *state, int64_t now_us,
		       struct still_frames *out);
void values_clear(struct still_frames *frames);
#define values_clear_auto values_clear

// Whether its file ends in `file`, and its function fits an extended glob.
bool values_frame_is(const struct still_frame *frame, const char *file, const char *glob);
// These give an object, or 0.
uint64_t values_local(struct heap *heap, const struct still_frame *frame, size_t index);
uint64_t values_top(struct heap *heap, const struct still_frame *frame); // Of a suspended one.
// A value on the stack or, if that is a bound method, its object. Below `guarded`, this is how
// the manager of a `with` block shows. Above, the value may be long gone.
uint64_t values_receiver(struct heap *heap, const struct still_frame *frame, size_t index);
// Enters `holder` in the map, by the address of each lock of this class that the frames have taken
// by `with`, or through a condition. A lock that another seems to hold too gets 0.
void values_note_locks(struct heap *heap, const struct still_frames *frames, const char *class,
		       uint64_t holder, struct map *holders);
// Of its address and its first variables, with numbers by value.
uint64_t values_hash(struct heap *heap, const struct still_frame *frame);
