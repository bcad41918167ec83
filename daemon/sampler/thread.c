// A thread's life in the sampler, and what it leaves in each batch.
#include "daemon/sampler/thread.h"
#include "daemon/sampler/thread_parts.h"
#include <stdio.h>

#define SHORTEST_SPAN_US (2 * SECOND_US)
#define TOO_YOUNG_US (400 * MILLISECOND_US) // For a busy thread's facts to be worth storing.

struct thread *thread_new(struct group *group, pid_t tid)
{
	struct thread *thread = NEW(struct thread);
	thread->group = group;
	thread->plan.bytes = CAPTURE_USUAL_BYTES;
	thread->snapshot.tid = tid;
	thread->is_newborn =
		group->tick.previous_us < group->tick.now_us && tid != group->tick.identity->pid;
	thread->held_us = group->tick.number > 1 ? group->tick.previous_us : 0;
	thread->account.thread = (struct thread_key){ group->tick.identity, tid };
	task_init(&thread->task, group->directory, group->tick.identity->pid, tid);
	thread->running = (struct running){ &thread->task, &thread->snapshot, &thread->plan };
	account_start(&thread->account, &group->tick);
	return thread;
}

void thread_free(struct thread *thread)
{
	waits_remove(thread->group->waits, thread->task.tid, thread->group->tick.now_us);
	running_rest(&thread->running);
	observer_clear(&thread->observer);
	account_clear(&thread->account);
	snapshot_clear(&thread->snapshot);
	stack_unref(thread->stack);
	task_close(&thread->task);
	free(thread);
}

uint64_t thread_start_ticks(const struct thread *thread)
{
	return thread->account.thread.start_ticks;
}

bool thread_has_account(const struct thread *thread)
{
	return !thread->is_newborn;
}

// What it used after the last tick is known only from the process's clock.
static void leave_to_tally(struct thread *thread)
{
	struct group *group = thread->group;
	struct tick *tick = &group->tick;
	struct tally *tally = &group->short_threads;
	bool is_seen_running = thread->stack && thread->state.kind == STATE_RUNNING;
	if (is_seen_running && thread->task.tid != thread->task.pid &&
	    (group->is_interpreted || !group->has_offspring))
		tally_add(tally, "", thread->stack, 1);
	// If it has samples, this is what they were given in advance.
	tally->cpu_us += account_skip_cpu(&thread->account, 0);
	if (thread->is_newborn && thread->identified && !thread->counts.switches) {
		tally->queued_us += tick->now_us - tick->previous_us; // It was yet to get a CPU.
		tick->queue = quota_explain(&group->quota, thread->task.pid, tick->now_us);
	}
}

void thread_add_carrier(struct thread *thread, struct map *carriers)
{
	struct target *target = thread->group->tick.program->target;
	pid_t *inner_tid = &thread->snapshot.runtimes.inner_tid;
	if (!thread->stack)
		return;
	*inner_tid = *inner_tid ?: target->ops->inner_id(target, thread->task.tid);
	const struct frames *frames = &thread->snapshot.view.frames;
	bool is_fresh = thread->captured_us >= thread->group->tick.previous_us;
	*MAP_GET(carriers, *inner_tid, struct carrier) =
		(struct carrier){ thread->task.tid,
				  thread->stack,
				  frames->count ? frames->items[frames->count - 1].sp : 0,
				  thread->account.asleep,
				  is_fresh && !thread->account.asleep ? thread->registers_hash : 0,
				  thread->observer.io_bytes,
				  frames };
}

static void add_record(struct thread *thread, int64_t exited_us)
{
	struct thread_record record = {
		.thread = thread->account.thread,
		.stack = thread->stack,
		.state = thread->state,
		.at_us = thread->captured_us,
		.exited_us = exited_us,
		.cpu_ns = thread->counts.cpu_ns,
		.switches = thread->counts.switches,
		.io_bytes = thread->observer.io_bytes,
	};
	const char *own_name = thread->snapshot.view.name;
	snprintf(record.name, sizeof record.name, "%s", *own_name ? own_name : thread->name);
	batch_add_thread(thread->group->tick.batch, &record);
	thread->changed = false;
}

static void flush(struct thread *thread, bool all_facts)
{
	const struct tick *tick = &thread->group->tick;
	int64_t idle_us = thread->active_us ? tick->now_us - thread->active_us : INT64_MAX;
	if (thread->changed)
		add_record(thread, 0);
	observer_flush(&thread->observer, tick->batch, thread->account.thread,
		       all_facts || idle_us > TOO_YOUNG_US ? INT64_MAX / 8
							   : tick->now_us - TOO_YOUNG_US);
	account_flush(&thread->account, tick, idle_us >= SHORTEST_SPAN_US);
}

bool thread_flush(struct thread *thread)
{
	if (thread->stack && !thread->is_newborn)
		flush(thread, false);
	return thread->account.in_span && !thread->running.timer.armed_us;
}

void thread_start_watch(struct thread *thread)
{
	const struct tick *tick = &thread->group->tick;
	account_start(&thread->account, tick);
	observer_note_gap(&thread->observer, tick->now_us);
	delivery_to_waits(thread);
	thread->changed = true;
}

void thread_end_watch(struct thread *thread, bool exited)
{
	const struct tick *tick = &thread->group->tick;
	if (!exited)
		delivery_come_of_age(thread);
	if (thread->stack && !thread->is_newborn) {
		flush(thread, !exited);
		account_close(&thread->account, tick);
		if (exited)
			add_record(thread, tick->now_us);
	}
	if (exited)
		leave_to_tally(thread);
	if (exited)
		observer_count_exit(&thread->observer, tick->now_us,
				    &thread->group->timings.exiting);
}

// There may be thousands of sleepers, and they need no room to grow.
static void shrink(struct frames *frames)
{
	if (!frames->count)
		free(TAKE(frames->items));
	else if (frames->count < frames->capacity)
		frames->items = xreallocarray(frames->items, frames->count, sizeof *frames->items);
	frames->capacity = frames->count;
}

void thread_rest(struct thread *thread)
{
	struct snapshot *snapshot = &thread->snapshot;
	// One that has run may have shown frame pointers, which a sleeper does not.
	if (!thread->active_us)
		snapshot_give_trace(snapshot, &thread->group->model);
	if (!runtimes_need_views(thread->group->tick.program->runtimes))
		snapshot->view.frames.count = 0;
	shrink(&snapshot->trace.frames);
	shrink(&snapshot->view.frames);
	observer_rest(&thread->observer);
	running_rest(&thread->running);
	task_rest(&thread->task);
}

void thread_doubt_sleep(struct thread *thread)
{
	account_wake(&thread->account, &thread->group->tick);
}
