#include "daemon/sampler/evidence.h"
#include "daemon/sampler/running.h"
#include <errno.h>

#define TOO_YOUNG_US (400 * MILLISECOND_US)

static void stop_for_progress(struct thread *thread)
{
	struct process *process = thread->process;
	if (!progress_wants_stop(thread->progress))
		return;
	bool allowed = process->session->route != ROUTE_NO_STOP;
	bool stopped = allowed && running_stop(thread);
	if (stopped || !allowed || errno == EPERM)
		progress_add_stop(thread->progress, &thread->task,
				  stopped ? &process->capture : NULL);
}

void evidence_observe(struct thread *thread)
{
	struct process *process = thread->process;
	struct observation seen = {
		.task = &thread->task,
		.space = &process->program->space,
		.capture = &process->capture,
		.trace = &thread->snapshot.trace,
		.view = &thread->snapshot.view,
		.stack = thread->stack,
		.state = &thread->state,
		.call = thread->asleep ? &thread->call : NULL,
		.wants_cpu = !thread->asleep || thread->snapshot.view.interpreted.awaits_turn,
		.counts = thread->counts,
		.stops = thread->stops,
		.now_us = process->now_us,
	};
	const struct memory *memory = NULL;
	if (!thread->progress) {
		thread->progress = progress_new();
		memory = memories_find(&process->memories, thread->task.tid,
				       thread_key(thread).start_ticks);
	}
	progress_observe(thread->progress, &seen, memory);
	process->session->counters[COUNTER_WATCHES_REFUSED] += seen.watch_refused;
	if (!thread->asleep)
		stop_for_progress(thread);
}

void evidence_flush(struct thread *thread, bool all)
{
	if (!thread->progress)
		return;
	const struct process *process = thread->process;
	struct evidence_record record = { thread_key(thread),
					  progress_take_episode_end(thread->progress) };
	all |= process->now_us - thread->active_us > TOO_YOUNG_US;
	progress_report(thread->progress, all ? INT64_MAX / 8 : process->now_us - TOO_YOUNG_US,
			&record.evidences);
	uint64_t hash = evidences_hash(&record.evidences);
	if (hash != thread->evidence_hash || record.episode_end_us)
		batch_add_evidence(process->session->batch, &record);
	else
		evidences_clear(&record.evidences);
	thread->evidence_hash = hash;
}
