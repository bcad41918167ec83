// Each thread has a root task and a list of the tasks that got their stack on it, as
// jl_live_tasks() has it. A task that has not started is in no list.
//
// A suspended task has saved its registers. But a task that begins to wait when there is no other
// to run is not suspended: its thread goes to sleep on top of it, in the scheduler. Its frames are
// then found from the scheduler's own.
#include "daemon/runtimes/julia/scheduler.h"
#include "common/hash.h"
#include "common/map.h"
#include "daemon/runtimes/julia/context.h"
#include "daemon/runtimes/julia/queues.h"
#include "daemon/runtimes/variables.h"
#include "daemon/unwind/code.h"
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define INTERNAL "libjulia-internal*"
enum {
	WORD = sizeof(uint64_t),
	MOST_THREADS = 4096,
	ATTEMPTS = 4,
	NEAR_BYTES = 4096, // Of a stack, which have the calls that make up a wait.
	OWN_BYTES =
		88, // Of a task, from its queue on: among them, the state of its random numbers.
	START_BYTES = 4096, // Of the calls that started a thread, which its root task leaves out.
	ASLEEP = 1,
};

struct reading {
	const struct julia_scheduler *scheduler;
	const struct space *space;
	struct remote *remote;
	struct task_sink *sink;
	struct map carriers; // The thread's state, by its current task.
	struct map waits; // struct julia_wait, by queue.
	bool stopped;
};

// The address of one of libjulia's exported variables, or 0.
static uint64_t find_exported(const struct host *host, const char *name)
{
	const struct mapping *module = host_find_exporter(host, "libjulia*", name);
	return module ? host_find_variable(host, module, name) : 0;
}

// Whether `variable` is jl_all_tls_states.
static bool try_threads(struct julia_scheduler *scheduler, struct host *host, uint64_t variable)
{
	struct remote *remote = host->remote;
	uint64_t main_thread = remote_word(remote, remote_word(remote, variable));
	if (!julia_layout_find(remote, main_thread, &scheduler->layout))
		return false;
	scheduler->guard = julia_context_guard(
		host, remote_word(remote, main_thread + scheduler->layout.pthread));
	scheduler->threads = scheduler->guard ? variable : 0;
	return scheduler->threads;
}

static bool find_threads(struct julia_scheduler *scheduler, struct host *host)
{
	struct variables used = variables_of(host, INTERNAL, "jl_live_tasks");
	// A switch of tasks can spoil an attempt.
	for (size_t i = 0; i < ATTEMPTS * used.count; i++) {
		remote_forget(host->remote);
		// Not every linker takes out the detour through the GOT.
		uint64_t address = used.addresses[i % used.count];
		if (try_threads(scheduler, host, address) ||
		    try_threads(scheduler, host, remote_word(host->remote, address)))
			return true;
	}
	return false;
}

static bool find_scheduler(struct julia_scheduler *scheduler, struct host *host)
{
	// Until Base is loaded, the process is starting.
	if (scheduler->is_unknown ||
	    !remote_word(host->remote, find_exported(host, "jl_base_module")))
		return false;
	if (!find_threads(scheduler, host)) {
		scheduler->is_unknown = true;
		host_notice(host, "Waiting tasks are not shown for this build of Julia: pmpd knows "
				  "those of 1.10 and 1.12.");
		return false;
	}
	scheduler->thread_count = find_exported(host, "jl_n_threads");
	scheduler->nothing = remote_word(host->remote, find_exported(host, "jl_nothing"));
	const struct mapping *module = host_find_exporter(host, INTERNAL, "jl_live_tasks");
	scheduler->get_next = exports_find(module, "ijl_task_get_next");
	return true;
}

// The registers of the caller of a function that keeps a frame pointer, and has made a call that
// returns to `pc`. Its unwind table says where in its frame that points.
static bool find_caller(const struct reading *reading, uint64_t pc, uint64_t fp,
			struct registers *out)
{
	const struct mapping *mapping = space_find(reading->space, pc - 1);
	if (!mapping || !mapping->module->code)
		return false;
	struct rule rule = code_site(mapping->module->code, pc - 1 - mapping->bias).rule;
	uint64_t cfa = fp - rule.value[REGISTER_FP];
	for (unsigned i = 0; i < REGISTER_COUNT; i++)
		if (rule.kind[i] == RULE_SAVED)
			registers_set(out, i, remote_word(reading->remote, cfa + rule.value[i]));
	registers_set(out, REGISTER_SP, cfa);
	out->value[REGISTER_PC] = arch_strip(out->value[REGISTER_PC]);
	return registers_have(out, REGISTER_FP) && registers_have(out, REGISTER_PC);
}

// The registers of the scheduler's caller, if the scheduler is on this stack. It has called
// something, so below the task's innermost roots is an address in it, and beside that its frame
// pointer.
static bool find_scheduler_caller(const struct reading *reading, uint64_t roots,
				  struct registers *out)
{
	struct remote *remote = reading->remote;
	struct export get_next = reading->scheduler->get_next;
	for (uint64_t slot = roots - WORD; roots - slot < NEAR_BYTES; slot -= WORD) {
		uint64_t pc = arch_strip(remote_word(remote, slot));
		if (pc - get_next.address >= get_next.size)
			continue;
		uint64_t fp = remote_word(remote, slot - WORD), outer = remote_word(remote, fp);
		if (fp > slot && fp < roots && outer - fp <= NEAR_BYTES)
			return find_caller(reading, pc, fp, out);
	}
	return false;
}

static void describe_wait(struct reading *reading, uint64_t queue, const uint64_t *words,
			  size_t count, struct runtime_task *task, char *object, size_t size)
{
	struct julia_wait *wait = MAP_GET(&reading->waits, queue, struct julia_wait);
	if (!wait->reason)
		*wait = julia_queue_explain(reading->remote, &reading->scheduler->layout, queue,
					    words, count);
	task->wait = wait->kind;
	task->reason = wait->reason;
	task->awaited[0] = wait->awaited == task->id ? 0 : wait->awaited;
	task->has_fd = wait->fd >= 0;
	task->fd = wait->fd;
	if (wait->kind != TASK_LOCK)
		return;
	snprintf(object, size, "%s %#" PRIx64, wait->reason, wait->object);
	task->object = object;
	// A task that queues for a busy lock again and again looks the same each time.
	task->progress = hash_word(hash_word(task->progress, wait->awaited),
				   remote_word(reading->remote, queue));
}

// The runtime has several ways to switch tasks, which would put equal waits in different groups.
static struct frames without_switch(const struct frames *frames)
{
	size_t first = 0;
	while (first < frames->count &&
	       frames->items[first].place.module == frames->items[0].place.module)
		first++;
	return first < frames->count
		       ? (struct frames){ frames->items + first, frames->count - first }
		       : *frames;
}

// Leaves out one that has ended, or that moves as it is read.
static void add_task(struct reading *reading, uint64_t address)
{
	const struct julia_layout *layout = &reading->scheduler->layout;
	struct remote *remote = reading->remote;
	uint64_t roots = remote_word(remote, address + layout->gc_frames);
	if (julia_tag(remote, address) != JULIA_TASK_TAG ||
	    remote_uint(remote, address + layout->state, 1))
		return;
	struct runtime_task task = { address, .reason = "wait" };
	task.stack_start = remote_word(remote, address + layout->stack);
	task.stack_end = task.stack_start + remote_word(remote, address + layout->stack + WORD);
	uint64_t own[OWN_BYTES / WORD];
	remote_read(remote, address + JULIA_TASK_QUEUE, own, sizeof own);
	uint64_t queue = own[0] == reading->scheduler->nothing ? 0 : own[0];

	struct registers registers = { 0 };
	const uint64_t *carrier = MAP_FIND(&reading->carriers, address);
	if (carrier) {
		bool waits = queue ||
			     remote_uint(remote, *carrier + JULIA_THREAD_SLEEP_STATE, 1) == ASLEEP;
		if (!waits || !find_scheduler_caller(reading, roots, &registers)) {
			uint64_t pthread = remote_word(remote, *carrier + layout->pthread);
			task.carrier = (pid_t)remote_uint(remote, pthread + GLIBC_THREAD_TID,
							  sizeof(pid_t));
			task.wait = TASK_RUNNING;
			task.reason = NULL;
			reading->stopped = !tasks_add(reading->sink, &task);
			return;
		}
	} else {
		uint64_t context = address + layout->context;
		registers = julia_context_read(
			remote, layout->context_is_pointer ? remote_word(remote, context) : context,
			reading->scheduler->guard);
	}

	// The registers, and then the innermost frames.
	uint64_t words[REGISTER_COUNT + NEAR_BYTES / WORD], again[NEAR_BYTES / WORD];
	uint64_t *frames = words + REGISTER_COUNT, sp = registers.value[REGISTER_SP];
	size_t size = MIN(task.stack_end - sp, NEAR_BYTES);
	memcpy(words, registers.value, sizeof registers.value);
	if (sp < task.stack_start || sp >= task.stack_end ||
	    !remote_fetch(remote, sp, frames, size))
		return;
	task.progress = hash_bytes(hash_bytes(0, own, sizeof own), frames, size);
	if (tasks_keep(reading->sink, address, task.progress) == TASK_KEPT)
		return;
	char object[64];
	if (queue)
		describe_wait(reading, queue, words, REGISTER_COUNT + size / WORD, &task, object,
			      sizeof object);
	tasks_unwind(reading->sink, &registers, task.stack_end + START_BYTES, &task);
	struct frames shown = carrier ? *task.frames : without_switch(task.frames);
	task.frames = &shown;
	// It had not moved since its registers were read, and has not since.
	uint64_t roots_now;
	if (remote_fetch(remote, address + layout->gc_frames, &roots_now, WORD) &&
	    roots_now == roots && remote_fetch(remote, sp, again, size) &&
	    !memcmp(frames, again, size))
		reading->stopped = !tasks_add(reading->sink, &task);
}

static bool add_tasks_of(struct reading *reading, uint64_t thread)
{
	const struct julia_layout *layout = &reading->scheduler->layout;
	struct remote *remote = reading->remote;
	// The collector's threads have a root task too, which runs no Julia code.
	uint64_t root = remote_word(remote, thread + layout->root_task);
	if (remote_word(remote, root + layout->gc_frames))
		add_task(reading, root);
	struct julia_list list;
	if (!julia_live_tasks(remote, layout, thread, &list))
		return false;
	for (uint64_t i = 0; i < list.count && !reading->stopped; i++) {
		uint64_t task;
		if (!remote_read(remote, list.items + i * WORD, &task, WORD))
			return false;
		if (task != root)
			add_task(reading, task);
	}
	return !reading->stopped;
}

bool julia_scheduler_list(struct julia_scheduler *scheduler, struct host *host,
			  struct task_sink *sink)
{
	if (!scheduler->threads && !find_scheduler(scheduler, host))
		return true;
	struct remote *remote = host->remote;
	struct reading reading = { scheduler, host->space, remote, sink };
	size_t count = MIN(remote_uint(remote, scheduler->thread_count, sizeof(int)), MOST_THREADS);
	AUTO(free) uint64_t *threads = xcalloc(count + 1, WORD);
	bool whole =
		remote_read(remote, remote_word(remote, scheduler->threads), threads, count * WORD);
	for (size_t i = 0; i < count; i++) {
		uint64_t current = remote_word(remote, threads[i] + scheduler->layout.current_task);
		*MAP_GET(&reading.carriers, current, uint64_t) = threads[i];
	}
	for (size_t i = 0; i < count && !reading.stopped; i++)
		whole &= !threads[i] || add_tasks_of(&reading, threads[i]);
	map_clear(&reading.carriers);
	map_clear(&reading.waits);
	return whole;
}
