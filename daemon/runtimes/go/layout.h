// Where a Go process keeps its goroutines, and how they are laid out.
#pragma once
#include "daemon/runtimes/go/frames.h"
#include "daemon/runtimes/remote.h"

enum {
	GO_LARGEST_G = 1024,
	GO_MOST_REASONS = 64,
};

// Of runtime.g.
enum g_field {
	G_STACK, // Its two bounds.
	G_M,
	G_SCHED, // SP and PC.
	G_SYSCALL_SP,
	G_SYSCALL_PC,
	G_STATUS,
	G_ID,
	G_WAIT_SINCE,
	G_WAIT_REASON,
	G_SWITCHES, // One byte, which counts the times that it has stopped running.
	G_RUNNABLE_TIME,
	G_CREATOR,
	G_START,
	G_FIELD_COUNT,
};

struct g_layout {
	uint64_t all; // The address of the slice allgs.
	size_t size, offsets[G_FIELD_COUNT];
	size_t link; // Of the link register that it has saved with SP and PC.
	size_t m_thread_id, m_goroutine;
	char reasons[GO_MOST_REASONS][32]; // By waitReason.
};

enum g_search {
	G_NO_LIST, // The runtime may only be starting.
	G_UNKNOWN,
	G_FOUND,
};

enum g_search g_layout_find(struct remote *remote, const struct go_frames *frames, uint64_t bias,
			    struct g_layout *out);
