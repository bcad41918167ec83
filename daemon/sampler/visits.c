// Reading every sleeper's counters at each tick would cost 4% of a core per thousand threads. The
// process's CPU clock is their sum, so while the active threads explain all of it, the resting
// ones cannot have run.
#include "daemon/sampler/visits.h"
#include "common/log.h"
#include "daemon/sampler/account.h"
#include "daemon/sampler/running.h"
#include <sys/param.h>
#include <sys/stat.h>
#include <utlist.h>

#define QUIET_AFTER_US (2 * SECOND_US)
#define LONG_QUIET_US (10 * SECOND_US)
enum {
	// The kernel visits every thread to read the clock, so large quiet processes skip ticks.
	THREADS_PER_SKIPPED_TICK = 250,
	MOST_SKIPPED_TICKS = 4,
	SLOWEST_CLOCK_HZ = 2,
	MOST_THREADS = 100000,
};

static void add_thread(struct process *process, pid_t tid)
{
	struct thread *thread = NEW(struct thread);
	thread->process = process;
	thread->plan.bytes = CAPTURE_USUAL_BYTES;
	task_init(&thread->task, process->directory, process->pid, tid);
	account_start(thread);
	HASH_ADD(hh, process->threads, task.tid, sizeof tid, thread);
	DL_APPEND(process->active, thread);
}

static void unlist(struct thread *thread)
{
	struct thread **list =
		thread->resting ? &thread->process->resting : &thread->process->active;
	DL_DELETE(*list, thread);
}

static void free_thread(struct thread *thread)
{
	waits_remove(thread->process->waits, thread->task.tid, thread->process->now_us);
	unlist(thread);
	HASH_DEL(thread->process->threads, thread);
	event_close(thread->timer);
	observer_clear(&thread->observer);
	task_close(&thread->task);
	stack_unref(thread->stack);
	snapshot_clear(&thread->snapshot);
	free(thread);
}

void visits_forget(struct process *process)
{
	while (process->threads)
		free_thread(process->threads); // NOLINT(clang-analyzer-unix.Malloc)
	earlier_threads_clear(&process->earlier);
	process->explained_ns = process->unexplained_ns = 0;
}

// The most recently active come first, as the likeliest to run again.
static void set_resting(struct thread *thread, bool resting)
{
	struct process *process = thread->process;
	unlist(thread);
	thread->resting = resting;
	if (!resting) {
		DL_APPEND(process->active, thread);
		return;
	}
	DL_PREPEND(process->resting, thread);
	task_rest(&thread->task);
	event_close(TAKE(thread->timer));
	thread->timer_armed_us = 0;
}

static void visit(struct thread *thread)
{
	struct process *process = thread->process;
	thread->visited_tick = process->tick;
	if (!thread_tick(thread)) {
		running_collect(thread); // A capture outlives its thread.
		account_close(thread, process->now_us);
		process->leader_exited |= thread->task.tid == process->pid;
		free_thread(thread);
		return;
	}
	if (!thread->asleep || thread->captured_us == process->now_us)
		thread_observe_wait(thread);
	if (thread->resting && (!thread->asleep || thread->active_us == process->now_us)) {
		set_resting(thread, false);
		process->rescan_us = process->now_us;
	} else if (!thread->active_us && thread->asleep && !thread->resting) {
		set_resting(thread, true);
		process->newly_resting = true;
	}
}

static void visit_active(struct process *process)
{
	struct thread *thread, *next;
	DL_FOREACH_SAFE(process->active, thread, next)
		if (!process->new_image && thread->visited_tick != process->tick)
			visit(thread);
}

static void find_new_threads(struct process *process)
{
	struct stat directory; // Its link count is two more than the number of threads.
	// A leader that has exited stays listed, until an exec ends the rest and takes its id.
	process->leader_exited &= process->threads != NULL;
	if (process->threads && !fstat(process->directory, &directory) &&
	    directory.st_nlink == 2 + process->leader_exited + HASH_COUNT(process->threads))
		return;
	AUTO(closedir) DIR *listing = task_list(process->directory);
	process->unread |= !listing;
	for (pid_t tid; (tid = task_next(listing));) {
		struct thread *known;
		HASH_FIND(hh, process->threads, &tid, sizeof tid, known);
		if (known || (tid == process->pid && process->leader_exited))
			continue;
		if (HASH_COUNT(process->threads) < MOST_THREADS) {
			add_thread(process, tid);
		} else if (!process->warned_threads) {
			process->warned_threads = true;
			log_notice("process %d has more than %d threads; the rest are left out",
				   process->pid, MOST_THREADS);
		}
	}
	visit_active(process);
}

static int64_t unexplained(const struct process *process, int64_t clock_ns)
{
	return clock_ns - process->explained_ns - process->unexplained_ns;
}

static void visit_resting(struct process *process, int64_t clock_ns)
{
	struct thread *thread, *next;
	DL_FOREACH_SAFE(process->resting, thread, next) {
		if (process->new_image || (clock_ns && unexplained(process, clock_ns) <= 0))
			return;
		if (thread->visited_tick != process->tick)
			visit(thread);
	}
}

// Active threads ran on after the clock was read, which can hide a little time that a resting one
// used. So those are also checked in rotation, each about once a second.
static void visit_some_resting(struct process *process)
{
	size_t count = 1 + (size_t)(HASH_COUNT(process->threads) / process->rate_hz);
	while (count-- && process->resting && !process->new_image) {
		struct thread *thread = process->resting->prev;
		if (thread->visited_tick == process->tick)
			return;
		set_resting(thread, true);
		visit(thread);
	}
}

// The longer no sleeper has woken, the later the next one may be noticed.
static bool clock_is_due(const struct process *process)
{
	int64_t quiet_us = process->now_us - MAX(process->rescan_us, process->watched_us);
	int64_t skipped = HASH_COUNT(process->threads) / THREADS_PER_SKIPPED_TICK;
	skipped = MIN(skipped, MOST_SKIPPED_TICKS) * (quiet_us > LONG_QUIET_US ? 2 : 1);
	skipped = MIN(skipped, (int64_t)(process->rate_hz / SLOWEST_CLOCK_HZ));
	return process->now_us - process->rescan_us <= QUIET_AFTER_US ||
	       process->tick % (1 + skipped) == 0;
}

void visits_make(struct process *process, bool all)
{
	if (!all && !clock_is_due(process)) {
		visit_active(process);
		return;
	}
	struct timespec used = { 0 };
	if (process->has_clock)
		clock_gettime(process->clock, &used);
	int64_t clock_ns = used.tv_sec * 1000000000 + used.tv_nsec;
	size_t known = HASH_COUNT(process->threads);
	visit_active(process);
	all |= !clock_ns;
	if (all || unexplained(process, clock_ns) > 0)
		visit_resting(process, all ? 0 : clock_ns);
	else if (unexplained(process, clock_ns) < 0)
		visit_some_resting(process);
	if (all || unexplained(process, clock_ns) || known != HASH_COUNT(process->threads))
		find_new_threads(process);
	// What remains was used by threads that have exited.
	if (clock_ns && !process->unread)
		process->unexplained_ns += MAX(unexplained(process, clock_ns), 0);
	process->unread = false;
}

void visits_flush(struct process *process)
{
	struct thread *thread, *next;
	if (process->newly_resting)
		DL_FOREACH(process->resting, thread)
			account_flush(thread);
	process->newly_resting = false;
	DL_FOREACH_SAFE(process->active, thread, next) {
		account_flush(thread);
		if (thread->in_span && !thread->timer_armed_us)
			set_resting(thread, true);
	}
}
