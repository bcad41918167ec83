// Where things are in Julia's tasks and threads (julia.h and julia_threads.h).
//
// No version number is asked for. The layout is the one that describes the main thread.
#pragma once
#include "daemon/arch/registers.h"
#include "daemon/runtimes/remote.h"

// The same in every version.
enum {
	JULIA_TASK_TAG = 11 << 4, // In place of a pointer to its type.
	JULIA_TASK_QUEUE = 8,
	JULIA_TASK_DONENOTIFY = 24,
	JULIA_THREAD_SLEEP_STATE = 24,
	JULIA_UV_STREAM_FD = 0x98,
};

struct julia_layout {
	// In a task. `context` is a jmp_buf, or a pointer to one.
	size_t state, gc_frames, thread, context, stack;
	bool context_is_pointer;
	size_t field_names; // In a type's name.
	// In a thread's state, which is a jl_tls_states_t.
	size_t live_tasks, list_count_size;
	// These move in patch releases, so they are found by what they hold.
	size_t current_task, root_task, pthread;
};

// False if `thread` is not the state of a thread in any known layout.
bool julia_layout_find(struct remote *remote, uint64_t thread, struct julia_layout *out);

// Of the object at this address: its type, or for a few types a small number.
static inline uint64_t julia_tag(struct remote *remote, uint64_t object)
{
	return remote_word(remote, object - sizeof(uint64_t)) & ~UINT64_C(15);
}

struct julia_list {
	uint64_t count, items;
};

// The tasks that got their stack on this thread. False if that is not what is there.
bool julia_live_tasks(struct remote *remote, const struct julia_layout *layout, uint64_t thread,
		      struct julia_list *out);
