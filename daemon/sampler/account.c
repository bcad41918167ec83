#include "daemon/sampler/account.h"
#include "daemon/sampler/evidence.h"
#include <sys/param.h>

#define SMOOTHING_US 25000.0
#define SHORTEST_SPAN_US (2 * SECOND_US)

static struct batch *batch_of(const struct thread *thread)
{
	return thread->process->session->batch;
}

static void advance(struct thread *thread, int64_t to_us, int64_t tick)
{
	thread->accounted_us = to_us;
	thread->accounted_tick = tick;
	thread->in_span = false;
}

void account_start(struct thread *thread)
{
	advance(thread, thread->process->previous_us, thread->process->tick - 1);
	thread->accounted_cpu_ns = thread->counts.cpu_ns;
	thread->owed_wall_us = 0;
	thread->changed = true;
	observer_note_gap(&thread->observer, thread->process->now_us);
}

static void add_span(struct thread *thread, int64_t end_us)
{
	batch_add_span(batch_of(thread),
		       &(struct span_record){ thread_key(thread), thread->stack, thread->state,
					      thread->accounted_us, end_us });
}

static void add_sample(struct thread *thread, int64_t n, int64_t wall_us, int64_t cpu_us)
{
	batch_add_sample(batch_of(thread),
			 &(struct sample_record){ thread_key(thread), thread->stack, thread->state,
						  n, wall_us, cpu_us });
}

static void account_sleep(struct thread *thread, int64_t to_us, int64_t tick)
{
	if (!thread->asleep || (tick <= thread->accounted_tick && !thread->in_span))
		return;
	if (thread->in_span)
		add_span(thread, to_us);
	else
		add_sample(thread, tick - thread->accounted_tick, to_us - thread->accounted_us, 0);
	advance(thread, to_us, tick);
}

void account_wake(struct thread *thread)
{
	account_sleep(thread, thread->process->previous_us, thread->process->tick - 1);
	thread->asleep = false;
}

void account_running(struct thread *thread)
{
	const struct process *process = thread->process;
	thread->owed_wall_us += process->now_us - thread->accounted_us;
	advance(thread, process->now_us, process->tick);
}

int64_t account_owed_cpu_us(const struct thread *thread)
{
	return (int64_t)(thread->counts.cpu_ns - thread->accounted_cpu_ns) / 1000;
}

static int64_t take_cpu_us(struct thread *thread, int64_t cpu_us)
{
	cpu_us = MAX(cpu_us, 0);
	thread->accounted_cpu_ns += cpu_us * 1000;
	return cpu_us;
}

// The kernel adds to a running thread's CPU time only at its own ticks. At a high rate, all of it
// would go to the samples just after those, and so to whatever the program does in step with them.
// So a sample gets the thread's usual share of its time, and the error is made up gradually.
static int64_t fair_cpu_us(struct thread *thread)
{
	double wall_us = (double)thread->owed_wall_us,
	       owed_us = (double)account_owed_cpu_us(thread);
	double expected_us = wall_us * (1 - thread->queued_share);
	double error_us = (owed_us - expected_us) * (wall_us ? MIN(wall_us / SMOOTHING_US, 1) : 1);
	thread->queued_share = MAX(0, MIN(thread->queued_share - error_us / (4 * SMOOTHING_US), 1));
	return (int64_t)(expected_us + error_us);
}

void account_skip_cpu(struct thread *thread, int64_t spared_us)
{
	uint64_t cpu_ns = thread->counts.cpu_ns;
	thread->accounted_cpu_ns = cpu_ns - MIN(cpu_ns, (uint64_t)spared_us * 1000);
}

void account_capture(struct thread *thread)
{
	add_sample(thread, 1, thread->owed_wall_us, take_cpu_us(thread, fair_cpu_us(thread)));
	thread->owed_wall_us = 0;
}

void account_unclaimed(struct thread *thread)
{
	int64_t cpu_us = thread->stack ? take_cpu_us(thread, account_owed_cpu_us(thread)) : 0;
	if (thread->stack && (cpu_us || thread->owed_wall_us))
		add_sample(thread, 0, thread->owed_wall_us, cpu_us);
	thread->owed_wall_us = 0;
}

static void add_thread(struct thread *thread, int64_t exited_us)
{
	struct thread_record record = {
		.thread = thread_key(thread),
		.stack = thread->stack,
		.state = thread->state,
		.at_us = thread->captured_us,
		.exited_us = exited_us,
		.cpu_ns = thread->counts.cpu_ns,
		.switches = thread->counts.switches,
		.io_bytes = thread->observer.io_bytes,
	};
	memcpy(record.name, *thread->snapshot.view.name ? thread->snapshot.view.name : thread->name,
	       sizeof record.name);
	batch_add_thread(batch_of(thread), &record);
	thread->changed = false;
}

static void flush(struct thread *thread, bool closing)
{
	const struct process *process = thread->process;
	if (!thread->stack)
		return;
	if (thread->changed)
		add_thread(thread, 0);
	evidence_flush(thread, closing);
	if (!thread->asleep || thread->in_span)
		return;
	if (thread->active_us && process->now_us - thread->active_us < SHORTEST_SPAN_US) {
		account_sleep(thread, process->now_us, process->tick);
	} else if (process->now_us > thread->accounted_us) {
		add_span(thread, 0);
		thread->in_span = true;
	}
}

void account_flush(struct thread *thread)
{
	flush(thread, false);
}

void account_close(struct thread *thread, int64_t exited_us)
{
	if (!thread->stack)
		return;
	flush(thread, !exited_us);
	account_sleep(thread, thread->process->now_us, thread->process->tick);
	account_unclaimed(thread);
	if (exited_us)
		add_thread(thread, exited_us);
}
