// CPython's frames, read from the interpreter's memory.
#include "common/clock.h"
#include "common/text.h"
#include "daemon/runtimes/python/asyncio.h"
#include "daemon/runtimes/python/frames.h"
#include "daemon/runtimes/python/locals.h"
#include "daemon/runtimes/python/threading.h"
#include <sys/syscall.h>

#define GIL_PATIENCE_US SECOND_US

struct python_thread {
	struct python_state state;
	uint64_t gil_switches;
	int64_t gil_switched_us;
};

static struct python *enter(void *self, struct host *host)
{
	struct python *python = self;
	python->heap.remote = host->remote;
	memset(python->heap.names, 0, sizeof python->heap.names);
	return python;
}

static enum role role(void *self, const struct frame *frame)
{
	const struct python *python = self;
	for (size_t i = 0; i < ARRAY_SIZE(python->evaluator); i++)
		if (pc_range_has(python->evaluator[i], frame))
			return ROLE_EVALUATOR;
	// With -X perf, each Python call also goes through a stub of generated code.
	const struct place *place = &frame->place;
	bool is_stub = place->label && text_starts_with(place->label->function, "py::");
	return is_stub || (place->module && place->module == python->binary) ? ROLE_INTERNAL
									     : ROLE_FOREIGN;
}

static bool calls(void *self, struct host *host, struct chain *out)
{
	struct python *python = enter(self, host);
	struct python_state *state = &((struct python_thread *)host->thread)->state;
	if (!python_find_state(python, host_inner_tid(host), out->search, state))
		return true;
	host->remote->failed = false; // The search may have met a state that was being freed.
	if (!python_read_frames(python, python_top_frame(python, state), host->now_us, out))
		return false;
	out->unlocked = out->skim || !python_is_attached(python, state);
	return true;
}

// Whether the interpreter itself asked the C library to wait, as opposed to an extension.
static bool interpreter_waits(struct python *python, const struct frames *native)
{
	FOR_EACH(frame, native) {
		if (role(python, frame) == ROLE_EVALUATOR)
			return true;
		const struct module *module = frame->place.module;
		if (module != native->items->place.module && module != python->binary)
			break;
	}
	return false;
}

static bool is_in_gil(const struct python *python, uint64_t gil, uint64_t futex)
{
	return futex - gil < GIL_SIZE + 2 * python->libc.mutex_extra;
}

// A stripped interpreter has no names to tell these by.
static void waits(void *self, struct host *host, const struct frames *native,
		  const struct proc_syscall *call, struct runtime_wait *out)
{
	struct python *python = enter(self, host);
	struct python_thread *thread = host->thread;
	uint64_t gil = python_gil(python, &thread->state);
	uint64_t switches = remote_word(host->remote, gil + GIL_SWITCHES);
	if (switches != thread->gil_switches)
		thread->gil_switched_us = host->now_us;
	thread->gil_switches = switches;
	out->interpreter_contended = host->now_us - thread->gil_switched_us < GIL_PATIENCE_US;
	if (!call || call->number != SYS_futex)
		return;
	out->for_interpreter = is_in_gil(python, gil, call->arguments[0]);
	if (out->for_interpreter)
		out->label = python->gil_wait;
	else if (interpreter_waits(python, native))
		out->label = python->lock_wait;
}

static void variables(void *self, struct host *host, const struct frame *frame,
		      struct reading_terms terms, struct readings *out)
{
	python_read_variables(enter(self, host), frame, terms, out);
}

static char *thread_name(void *self, struct host *host)
{
	const struct python_thread *thread = host->thread;
	return python_thread_name(enter(self, host), &thread->state);
}

static bool holder(void *self, struct host *host, const struct frames *frames,
		   const struct proc_syscall *call, struct runtime_lock *out)
{
	struct python *python = enter(self, host);
	const struct python_thread *thread = host->thread;
	if (!call || call->number != SYS_futex || !thread->state.address)
		return false;
	uint64_t gil = python_gil(python, &thread->state);
	if (!is_in_gil(python, gil, call->arguments[0]))
		return threading_find_holder(python, &thread->state, call, host->now_us, out);
	if (remote_uint(host->remote, gil + GIL_LOCKED, 4) != 1)
		return false;
	python_list_states(python);
	strcpy(out->name, "the GIL");
	out->holder = python_tid(python, remote_word(host->remote, gil + GIL_HOLDER));
	return true;
}

static bool tasks(void *self, struct host *host, struct task_sink *sink)
{
	return asyncio_read_tasks(enter(self, host), host->now_us, sink);
}

const struct provider python_provider = {
	.detect = python_find,
	.close = python_free,
	.thread_size = sizeof(struct python_thread),
	.module = "[python]",
	.role = role,
	.calls = calls,
	.waits = waits,
	.variables = variables,
	.thread_name = thread_name,
	.holder = holder,
	.task_noun = "asyncio task",
	.tasks = tasks,
};
