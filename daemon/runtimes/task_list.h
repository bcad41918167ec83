// The tasks of one process from one reading to the next: in groups of equal ones, and with ages.
#pragma once
#include "common/map.h"
#include "daemon/runtimes/provider.h"
#include "daemon/target/state.h"

enum {
	TASK_MEASURED_DEPTH = 64,
	TASK_KEPT_FRAMES = 32,
	TASK_MOST_GROUPS = 2000 // Tasks that fit none of them are left out, with a notice.
};

struct listed_group {
	struct task_group facts; // It owns what this points to. The list sets no thread's id there.
	struct state state;
	enum task_wait wait;
	bool is_computing; // It is one task, which is running or was preempted.
	// These are as the provider gave them for the oldest. `fd` is -1 if there is none.
	pid_t carrier, awaited_thread;
	uint64_t stack_start, stack_end;
	int fd;
	struct frames frames; // Their places are stale: `facts.stack` has those.

	// The rest is private to this folder.
	struct computation *computation;
	// Of one that is computing, outermost first: how far each frame's SP is from `stack_end`,
	// or 0.
	uint32_t heights[TASK_MEASURED_DEPTH];
	int64_t last_count, stayed; // The second counts those that have not run since that reading.
	int64_t departures; // Since its growth began.
};

// All zero is empty.
struct task_list {
	struct map groups; // Of struct listed_group, by key.
	bool is_unsettled; // Another reading would say more, even if the process has not run.
	// The rest is private.
	struct listed_tasks {
		struct listed_task *items;
		size_t count, capacity;
	} members; // Sorted by id.
	struct map singled; // The ids of those that get a group to themselves.
	uint64_t holders[16]; // Those that threads have lately been found waiting for.
	bool was_torn;
};

// What a reading needs of the runtimes.
struct task_source {
	const struct provider *provider;
	void *self;
	struct module *module; // For its labels, or NULL.
	// Returns whether the frames are complete.
	bool (*unwind)(void *context, const struct capture *capture, struct frames *out);
	void *context;
};

// Replaces the list by what the sources have now.
void task_list_read(struct task_list *list, struct host *host, const struct task_source *sources,
		    size_t count);
// The process has not run since the last reading, which is therefore still true.
void task_list_confirm(struct task_list *list, int64_t now_us);
// A thread waits for this task, so later readings are to give it a group of its own.
void task_list_note_holder(struct task_list *list, uint64_t id);
// No thread has run since `still_us`, and so neither has any task.
void task_list_backdate(struct task_list *list, int64_t still_us);
void task_list_clear(struct task_list *list);
#define task_list_clear_auto task_list_clear

// Sets `heights`.
void listed_group_measure(struct listed_group *group, const struct frames *frames,
			  uint64_t stack_end);

// Makes `group` the owner of what it has so far borrowed, but for its state; and the reverse.
void task_group_keep(struct task_group *group);
void task_group_clear(struct task_group *group);
