#include "daemon/runtimes/julia/layout.h"
#include <setjmp.h>

enum {
	WORD = sizeof(uint64_t),
	LIST_BYTES = 64, // A small_arraylist_t, with its first few items.
	LARGEST_THREAD = 8192,
	// From root_task in a thread's state.
	CURRENT_TASK = -3 * WORD,
	TIMING_STACK = WORD,
	FARTHEST_PTHREAD = 512,
};

static const struct julia_layout layouts[] = {
	// 1.12
	{ .state = 56,
	  .gc_frames = 152,
	  .thread = 168,
	  .context = 192,
	  .stack = 200,
	  .context_is_pointer = true,
	  .field_names = 24,
	  .live_tasks = 0xa40,
	  .list_count_size = 8 },
	// 1.10
	{ .state = 96,
	  .gc_frames = 112,
	  .thread = 128,
	  .context = 152,
	  .stack = 152 + sizeof(sigjmp_buf),
	  .field_names = 16,
	  .live_tasks = 0x68,
	  .list_count_size = 4 },
};

bool julia_live_tasks(struct remote *remote, const struct julia_layout *layout, uint64_t thread,
		      struct julia_list *out)
{
	uint64_t list = thread + layout->live_tasks;
	size_t size = layout->list_count_size, header = 2 * size + WORD;
	uint64_t capacity = remote_uint(remote, list + size, size);
	uint64_t room = (LIST_BYTES - header) / WORD;
	*out = (struct julia_list){ remote_uint(remote, list, size),
				    remote_word(remote, list + 2 * size) };
	return out->count <= capacity && capacity <= UINT32_MAX &&
	       (out->items == list + header ? capacity == room : capacity > room);
}

static bool points_to_task(struct remote *remote, uint64_t slot)
{
	return julia_tag(remote, remote_word(remote, slot)) == JULIA_TASK_TAG;
}

// That its roots are on its stack vouches for those offsets. In a program that embeds Julia, it
// has none between calls.
static bool is_root_task(struct remote *remote, const struct julia_layout *layout, uint64_t slot)
{
	if (remote_word(remote, slot + TIMING_STACK) || !points_to_task(remote, slot) ||
	    !points_to_task(remote, slot + CURRENT_TASK))
		return false;
	uint64_t task = remote_word(remote, slot),
		 stack = remote_word(remote, task + layout->stack);
	uint64_t roots = remote_word(remote, task + layout->gc_frames);
	return stack &&
	       (!roots || roots - stack < remote_word(remote, task + layout->stack + WORD));
}

static bool is_pthread(struct remote *remote, uint64_t pointer)
{
	return pointer && remote_word(remote, pointer + GLIBC_THREAD_SELF) ==
				  pointer + GLIBC_THREAD_SELF_TARGET;
}

static bool fit(struct remote *remote, uint64_t thread, struct julia_layout *layout)
{
	struct julia_list list;
	if (!julia_live_tasks(remote, layout, thread, &list))
		return false;
	size_t root = layout->live_tasks + LIST_BYTES;
	while (root < LARGEST_THREAD && !is_root_task(remote, layout, thread + root))
		root += WORD;
	if (root >= LARGEST_THREAD)
		return false;
	layout->root_task = root;
	layout->current_task = root + CURRENT_TASK;
	uint64_t current = remote_word(remote, thread + layout->current_task);
	for (size_t at = root; at < root + FARTHEST_PTHREAD && !layout->pthread; at += WORD)
		if (is_pthread(remote, remote_word(remote, thread + at)))
			layout->pthread = at;
	return layout->pthread && remote_word(remote, current + layout->thread) == thread;
}

bool julia_layout_find(struct remote *remote, uint64_t thread, struct julia_layout *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		*out = layouts[i];
		if (fit(remote, thread, out))
			return true;
	}
	return false;
}
