#include "daemon/sampler/runner.h"
#include "common/background.h"
#include "common/clock.h"
#include "daemon/capture/tracer.h"
#include "daemon/target/procfs.h"
#include <sys/param.h>

#define BLOCKED_AFTER_US (250 * MILLISECOND_US)
#define STARVED_AFTER_US (5 * SECOND_US)
#define LONGEST_JOB_US (10 * SECOND_US) // Of CPU time.

static bool is_current(const struct runners *runners)
{
	return pthread_equal(runners->current, pthread_self());
}

static void *run(void *argument)
{
	struct runners *runners = argument;
	LOCK_SCOPE(&runners->mutex);
	runners->tid = gettid();
	do {
		int64_t next_us = runners->work(runners->argument);
		// Even a runner that is late lets the others have the mutex.
		while (is_current(runners) && !runners->stopping &&
		       background_wait(&runners->changed, &runners->mutex,
				       next_us - clock_us(CLOCK_MONOTONIC)))
			;
	} while (is_current(runners) && !runners->stopping);
	if (is_current(runners))
		runners->finish(runners->argument);
	runners->finished |= is_current(runners);
	tracer_finish();
	runners->alive--;
	pthread_cond_broadcast(&runners->changed);
	return NULL;
}

bool runners_start(struct runners *runners)
{
	pthread_t thread;
	AUTO(error_free)
	struct error *err = background_start("pmpd-sampler", run, runners, &thread);
	if (err)
		return false;
	pthread_detach(thread);
	runners->current = thread;
	runners->started++;
	runners->alive++;
	runners->jobs += runners->jobs % 2;
	return true;
}

void runners_begin_job(struct runners *runners)
{
	runners->jobs++;
	pthread_mutex_unlock(&runners->mutex);
}

bool runners_end_job(struct runners *runners)
{
	pthread_mutex_lock(&runners->mutex);
	runners->jobs += is_current(runners);
	return is_current(runners);
}

bool runners_blocked(struct runners *runners)
{
	clockid_t clock;
	if (runners->jobs % 2 == 0 || pthread_getcpuclockid(runners->current, &clock))
		return false;
	// On an overloaded machine, a runner that gets nowhere is mostly just waiting for a CPU.
	struct proc_stat stat;
	bool wants_cpu = proc_read_stat(getpid(), runners->tid, &stat) && stat.state == 'R';
	int64_t patience_us = wants_cpu ? STARVED_AFTER_US : BLOCKED_AFTER_US;
	int64_t now_us = clock_us(CLOCK_MONOTONIC), cpu_us = clock_us(clock);
	__typeof__(runners->checked) *last = &runners->checked;
	if (last->job != runners->jobs)
		*last = (__typeof__(*last)){ .job = runners->jobs, .first_cpu_us = cpu_us };
	// A long time between checks means that all of pmpd stood still.
	last->still_us = cpu_us == last->cpu_us
				 ? last->still_us + MIN(now_us - last->at_us, BLOCKED_AFTER_US)
				 : 0;
	last->at_us = now_us;
	last->cpu_us = cpu_us;
	return last->still_us >= patience_us || cpu_us - last->first_cpu_us > LONGEST_JOB_US;
}

bool runners_stop(struct runners *runners)
{
	runners->stopping = true;
	pthread_cond_broadcast(&runners->changed);
	if (runners->started && !runners->finished)
		background_wait(&runners->changed, &runners->mutex, BLOCKED_AFTER_US / 10);
	return runners->finished || !runners->started;
}
