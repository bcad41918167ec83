#include "daemon/sampler/evidence.h"
#include "daemon/sampler/running.h"

#define TOO_YOUNG_US (400 * MILLISECOND_US)

void evidence_observe(struct thread *thread)
{
	struct process *process = thread->process;
	struct observation seen = {
		.now_us = process->now_us,
		.counts = thread->counts,
		.stops = thread->stops,
		.state = thread->state,
		.call = thread->asleep ? &thread->call : NULL,
		.stack = thread->stack,
		.earlier = earlier_threads_find(&process->earlier, thread->task.tid,
						thread_key(thread).start_ticks),
	};
	if (!observer_look(&thread->observer, &seen, &thread->task, &process->program->space,
			   &process->capture, &thread->snapshot.trace, &thread->snapshot.view))
		thread_count(thread, COUNTER_WATCHES_REFUSED);
	struct probes *probes = &thread->observer.probes;
	if (!thread->asleep && probes_want_stop(probes, thread->counts.cpu_ns) &&
	    process->session->route != ROUTE_NO_STOP && running_stop(thread))
		probes_add_stop(probes, &thread->task, process->capture.hidden_hash);
}

void evidence_flush(struct thread *thread, bool all)
{
	const struct process *process = thread->process;
	all |= process->now_us - thread->active_us > TOO_YOUNG_US;
	observer_flush(&thread->observer, process->session->batch, thread_key(thread),
		       all ? INT64_MAX / 8 : process->now_us - TOO_YOUNG_US);
}
