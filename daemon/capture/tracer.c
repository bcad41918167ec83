// A tracee belongs to the thread that seized it, and is released cleanly when that thread exits.
// That is the only sure way out when a tracee does not stop (it went into vfork), dies in the hold,
// or takes over the leader's id in an exec. So a disposable thread does the tracing: it serves one
// request after another, and exits at the first surprise or is cancelled at the deadline.
//
// If pmpd is killed instead, the kernel does the same release. No signal is lost then either,
// because stops are only ever looked at with WNOWAIT and never consumed.
#include "daemon/capture/tracer.h"
#include "common/alloc.h"
#include "common/clock.h"
#include "common/hash.h"
#include "daemon/target/turn.h"
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define POLL_US 50
#define DEADLINE_US (80 * MILLISECOND_US)

struct tracer {
	pthread_t thread;
	sem_t asked, answered;
	struct task *task;
	const struct capture_plan *plan;
	struct errand errand;
	struct capture *capture;
	int64_t stopped_ns;
	int failure; // An errno.
	bool tainted; // It may still have a tracee.
};

static _Thread_local struct tracer *own_tracer;
static atomic_int holds;
static atomic_bool suspending;

// A suspended tracer would freeze the thread that it holds, so Ctrl-Z waits for the release.
static void suspend_between_holds(int signal)
{
	int saved = errno;
	suspending = true;
	while (holds)
		nanosleep(&(struct timespec){ .tv_nsec = 100000 }, NULL);
	raise(SIGSTOP);
	suspending = false;
	errno = saved;
}

static bool wait_for_stop(pid_t tid, siginfo_t *stop)
{
	const int flags = WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD;
	// The tracee would have to wait for us to wake, which takes longer than a stop usually
	// does.
	int64_t until_us = clock_us(CLOCK_MONOTONIC) + POLL_US;
	stop->si_pid = 0;
	while (!waitid(P_ALL, 0, stop, flags | WNOHANG) && !stop->si_pid &&
	       clock_us(CLOCK_MONOTONIC) < until_us)
		;
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
	int failed = stop->si_pid ? 0 : waitid(P_ALL, 0, stop, flags);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	return !failed && stop->si_pid == tid && stop->si_code == CLD_TRAPPED;
}

static uint64_t hash_hidden(pid_t tid, const struct capture *capture)
{
	uint8_t zone[ARCH_RED_ZONE];
	uint64_t below = capture->registers.value[REGISTER_SP] - sizeof zone;
	size_t size = proc_read_memory(tid, below, zone, sizeof zone);
	uint64_t vectors = registers_hash_vectors(tid);
	return vectors ? hash_bytes(vectors, zone, size) : 0;
}

static bool copy_stopped(struct tracer *tracer, bool interrupted)
{
	struct capture *capture = tracer->capture;
	pid_t tid = tracer->task->tid;
	if (!registers_from_tracee(tid, interrupted, &capture->registers))
		return false;
	capture_copy(capture, tid, tracer->plan);
	capture->hidden_hash = tracer->errand.wants_hidden ? hash_hidden(tid, capture) : 0;
	if (tracer->errand.run)
		tracer->errand.run(tracer->errand.argument);
	return true;
}

static int hold(struct tracer *tracer)
{
	pid_t tid = tracer->task->tid;
	// The last look comes as late as it can: a stop harms some calls that sleep.
	if (!task_is_running(tracer->task))
		return EAGAIN;
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL))
		return errno;
	tracer->tainted = true;
	siginfo_t stop;
	int64_t asked_us = clock_us(CLOCK_MONOTONIC);
	if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) || !wait_for_stop(tid, &stop))
		return ESRCH;
	// A thread that is waiting for a CPU loses nothing until it gets one and stops.
	int64_t stopped_us = clock_us(CLOCK_MONOTONIC);
	stopped_us = stopped_us - asked_us > MILLISECOND_US ? stopped_us : asked_us;

	bool copied = copy_stopped(tracer, stop.si_status == (SIGTRAP | PTRACE_EVENT_STOP << 8));
	// A signal may have stopped it before we did, and has to be passed on.
	long signal = stop.si_status >> 8 ? 0 : stop.si_status;
	tracer->stopped_ns = (clock_us(CLOCK_MONOTONIC) - stopped_us) * 1000;
	tracer->tainted = ptrace(PTRACE_DETACH, tid, NULL, signal);
	return copied ? 0 : ESRCH;
}

static void *serve(void *argument)
{
	struct tracer *tracer = argument;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	for (bool more = true; more;) {
		while (sem_wait(&tracer->asked))
			;
		if (!tracer->task)
			break;
		tracer->failure = hold(tracer);
		more = !tracer->tainted;
		sem_post(&tracer->answered);
	}
	return NULL;
}

static struct tracer *start(void)
{
	struct tracer *tracer = NEW(struct tracer);
	sem_init(&tracer->asked, 0, 0);
	sem_init(&tracer->answered, 0, 0);
	sigaction(
		SIGTSTP,
		&(struct sigaction){ .sa_handler = suspend_between_holds, .sa_flags = SA_RESTART },
		NULL);
	if (pthread_create(&tracer->thread, NULL, serve, tracer))
		free(TAKE(tracer));
	return tracer;
}

static void discard(void)
{
	pthread_join(own_tracer->thread, NULL);
	free(TAKE(own_tracer));
}

void tracer_finish(void)
{
	if (!own_tracer)
		return;
	own_tracer->task = NULL;
	sem_post(&own_tracer->asked);
	discard();
}

static int ask(struct tracer *tracer)
{
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + DEADLINE_US;
	struct timespec deadline = clock_timespec(deadline_us);
	sem_post(&tracer->asked);
	while (sem_clockwait(&tracer->answered, CLOCK_MONOTONIC, &deadline)) {
		if (errno != ETIMEDOUT)
			continue;
		// Cancelling takes effect only in the wait for a stop. If the tracer is past that,
		// it answers, and then finds that there is nothing more to do.
		pthread_cancel(tracer->thread);
		while (sem_trywait(&tracer->answered)) {
			if (!pthread_tryjoin_np(tracer->thread, NULL)) {
				free(TAKE(own_tracer));
				return ETIMEDOUT;
			}
			nanosleep(&(struct timespec){ .tv_nsec = 200000 }, NULL);
		}
		int failure = tracer->failure;
		tracer_finish();
		return failure;
	}
	int failure = tracer->failure;
	if (tracer->tainted)
		discard();
	return failure;
}

bool tracer_capture(struct task *task, const struct capture_plan *plan, struct errand errand,
		    struct capture *out, int64_t *stopped_ns)
{
	MAY_BLOCK;
	if (!own_tracer)
		own_tracer = start();
	int failure = ETIMEDOUT;
	holds++;
	if (own_tracer && !suspending) {
		own_tracer->task = task;
		own_tracer->plan = plan;
		own_tracer->errand = errand;
		own_tracer->capture = out;
		failure = ask(own_tracer);
	}
	holds--;
	*stopped_ns = !failure && own_tracer ? own_tracer->stopped_ns : 0;
	errno = failure;
	return !failure;
}
