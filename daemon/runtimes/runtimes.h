// The frames that belong to the runtimes of one process: each question goes to every provider that
// is there. The calls below are about the thread that the space's target is set to.
#pragma once
#include "daemon/runtimes/interpreter.h"
#include "daemon/runtimes/task_list.h"
#include <libelf.h>

// What the runtimes keep about one thread. All zero is empty.
struct runtimes_thread {
	struct provider_thread *states; // One for each provider that needs it, or NULL.
	pid_t inner_tid;
	int64_t named_us;
	unsigned namings;
};

struct runtimes *runtimes_new(struct space *space); // Borrows it.
void runtimes_free(struct runtimes *runtimes); // Accepts NULL.
void runtimes_clear_thread(struct runtimes_thread *thread);

// Begins the work on one thread, and looks for runtimes if the mappings have changed.
void runtimes_begin(struct runtimes *runtimes, struct runtimes_thread *thread, int64_t now_us);
// For a running thread, just before its capture. False if no frames of it live off its stack.
bool runtimes_prepare(struct runtimes *runtimes);
void runtimes_note(struct runtimes *runtimes); // After that, if the capture has not come in time.
struct stepper runtimes_stepper(struct runtimes *runtimes);
// Fills the view from the trace and from what the runtimes say, and makes a stack of it. NULL if it
// would lack frames that the thread has, and another capture is likely to do better.
struct stack *runtimes_expand(struct runtimes *runtimes, const struct trace *trace,
			      const struct moment *moment, struct view *view);
// For a thread that is asleep, with the view of that sleep. False if no runtime knows the wait.
bool runtimes_find_holder(struct runtimes *runtimes, const struct view *view,
			  const struct proc_syscall *call, struct runtime_lock *out);
// Whether a sleeper's view may be asked for later, to find a lock's holder or a task's thread.
bool runtimes_need_views(struct runtimes *runtimes);
// Appends the variables of an interpreted frame of the thread's view.
void runtimes_read_variables(struct runtimes *runtimes, const struct frame *frame,
			     struct reading_terms terms, struct readings *out);
// The tasks as they were last read, and a new reading. These two are about no one thread.
struct task_list *runtimes_tasks(struct runtimes *runtimes);
void runtimes_read_tasks(struct runtimes *runtimes, int64_t now_us);
// Something that the reader should be told, each once; or NULL.
const char *runtimes_take_notice(struct runtimes *runtimes);

// This needs no process. provider.h describes it.
struct name_table runtimes_open_names(Elf *elf);
