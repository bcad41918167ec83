// How to leave each frame of Go code.
#pragma once
#include "daemon/arch/registers.h"

enum go_kind {
	GO_NONE, // It is not Go.
	GO_PLAIN,
	GO_OUTERMOST,
	// A signal handler made these two look called, from the instruction that was next.
	GO_PREEMPTING,
	GO_PANICKING,
	GO_SWITCH, // It calls on another stack than it was called on.
	GO_SIGNAL, // A signal handler returns to it.
};

struct go_frame {
	enum go_kind kind;
	uint32_t size; // How far the function has lowered SP.
	bool is_runtime; // It is in that package.
};

enum {
	GO_NOT_SAVED = -1,
};

// How far above a frame's SP its caller's registers are. The frame pointer is in the word below PC.
struct go_caller {
	uint32_t sp;
	int32_t pc; // If it is not saved, it is still in the link register.
	int32_t link; // Saved only if the caller was interrupted.
	bool was_interrupted;
};

// With a link register, a function saves that at the bottom of its frame, if it has one. A signal
// handler that fakes a call first saves it in a small frame of its own.
static inline struct go_caller go_caller_of(struct go_frame frame)
{
	bool is_faked = frame.kind == GO_PREEMPTING || frame.kind == GO_PANICKING;
	int32_t size = (int32_t)frame.size;
	if (!ARCH_HAS_LINK)
		return (struct go_caller){ frame.size + 8, size, GO_NOT_SAVED, is_faked };
	return (struct go_caller){ frame.size + (is_faked ? 16 : 0), size ? 0 : GO_NOT_SAVED,
				   is_faked ? size : GO_NOT_SAVED, is_faked };
}

// Functions whose code leads to the runtime's data, or that say what a goroutine waits for.
enum go_landmark {
	GO_MAKES_G,
	GO_LISTS_G,
	GO_PRINTS_G,
	GO_NAMES_REASON,
	GO_AWAITS_MUTEX,
	GO_LANDMARK_COUNT,
};

struct go_range {
	uint64_t start, end;
};

// NULL unless it is a Go program. With no table that pmpd can read, it has no frames.
struct go_frames *go_frames_read(int fd);
void go_frames_free(void *made);
struct go_frame go_frames_find(const struct go_frames *frames, uint64_t address);
struct go_range go_frames_function(const struct go_frames *frames, uint64_t address); // Or empty.
struct go_range go_frames_landmark(const struct go_frames *frames,
				   enum go_landmark which); // Or empty.
