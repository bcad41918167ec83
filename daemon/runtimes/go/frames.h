// How to leave each frame of Go code.
#pragma once
#include "common/macros.h"

enum go_kind {
	GO_NONE, // It is not Go.
	GO_PLAIN,
	GO_OUTERMOST,
	GO_INJECTED, // A signal handler made it look called, from the instruction that was next.
	GO_SWITCH, // It calls on another stack than it was called on.
	GO_SIGNAL, // A signal handler returns to it.
};

struct go_frame {
	enum go_kind kind;
	uint32_t size; // How far above SP the return address is.
	bool is_runtime; // It is in that package.
};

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
struct go_range go_frames_landmark(const struct go_frames *frames,
				   enum go_landmark which); // Or empty.
