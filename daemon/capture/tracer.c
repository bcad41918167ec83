// A tracee belongs to the thread that seized it, and is released cleanly when that thread exits.
// That is the only sure way out when a tracee does not stop (it went into vfork), dies in the hold,
// or takes over the leader's id in an exec. So a disposable thread does the tracing: it serves one
// request after another, and exits at the first surprise.
//
// If pmpd is killed instead, the kernel does the same release. No signal is lost then either,
// because stops are only ever looked at with WNOWAIT and never consumed.
//
// The pause lasts until the tracer lets go, and even to die it needs a CPU. So:
// - It runs at real-time priority where that is allowed, and else at the best there is.
// - While it holds a thread it takes no lock, allocates nothing and touches no fresh page.
// - The copy is rehearsed first, so that a swapped-out page or a locked address space is waited
//   for while the thread still runs.
// - It does not begin if it was slow to get a CPU, and rests after a pause that was long.
// - During a hold, a kernel timer keeps sending it SIGCONT. That resumes a pmpd that was sent
//   SIGSTOP just then, and ends a wait for a thread that does not stop.
#include "daemon/capture/tracer.h"
#include "common/alloc.h"
#include "common/background.h"
#include "common/clock.h"
#include "common/hash.h"
#include "daemon/arch/syscalls.h"
#include "daemon/capture/beside.h"
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define POLL_US 50
#define WATCHDOG_US (5 * MILLISECOND_US)
#define DEADLINE_US (80 * MILLISECOND_US)
#define STARVED_US (2 * MILLISECOND_US)
#define LONG_PAUSE_US (5 * MILLISECOND_US)
enum {
	REST_PER_PAUSE = 20,
	SLICE_NS = 500000,
	SUSPEND_PATIENCE_MS = 500,
};

struct tracer {
	pthread_t thread;
	sem_t asked, answered;
	timer_t watchdog;
	bool has_watchdog;
	int schedstat; // Its own.

	struct stop *stop; // NULL asks it to exit.
	struct capture *capture;
	int64_t asked_us;
	int failure; // An errno.
	bool tainted; // It may still have a tracee, so it exits.
};

static _Thread_local struct tracer *own_tracer;
static _Atomic int64_t rest_until_us;
static atomic_int holds;
static atomic_bool suspending;

// The watchdog would undo a Ctrl-Z that came during a hold, so that waits for the release.
// Not for ever: a read of the target may never return.
static void suspend_between_holds(int signal)
{
	int saved = errno;
	suspending = true;
	for (int waited_ms = 0; holds && waited_ms < SUSPEND_PATIENCE_MS; waited_ms++)
		nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
	raise(SIGSTOP);
	suspending = false;
	errno = saved;
}

static void end_wait(int signal)
{
}

static void set_watchdog(const struct tracer *tracer, int64_t period_us)
{
	struct itimerspec every = { clock_timespec(period_us), clock_timespec(period_us) };
	timer_settime(tracer->watchdog, 0, &every, NULL);
}

static struct proc_schedstat own_counts(const struct tracer *tracer)
{
	char text[80];
	struct proc_schedstat counts = { 0 };
	proc_pread(tracer->schedstat, text, sizeof text);
	proc_parse_schedstat(text, &counts);
	return counts;
}

static bool has_moved_on(const struct stop *stop)
{
	struct proc_stat stat;
	if (!stop->usage)
		return !task_read_stat(stop->task, &stat) || stat.state != 'R';
	struct task_usage now;
	return !task_read_usage(stop->task, &now) || !now.running ||
	       now.sleeps != stop->usage->sleeps || now.read_bytes != stop->usage->read_bytes ||
	       now.written_bytes != stop->usage->written_bytes;
}

static int wait_for_stop(pid_t tid, int64_t asked_us, siginfo_t *info)
{
	info->si_pid = 0;
	while (!info->si_pid) {
		int64_t waited_us = clock_us(CLOCK_MONOTONIC) - asked_us;
		if (waited_us > DEADLINE_US)
			return ETIMEDOUT;
		// The tracee would have to wait for us to wake, which takes longer than most stops.
		int flags = WSTOPPED | WEXITED | WNOWAIT | __WALL | __WNOTHREAD;
		if (waitid(P_ALL, 0, info, flags | (waited_us < POLL_US ? WNOHANG : 0)) &&
		    errno != EINTR)
			return ESRCH;
	}
	return info->si_pid == tid && info->si_code == CLD_TRAPPED ? 0 : ESRCH;
}

static bool copy_stopped(const struct stop *stop, bool is_ours, struct capture *out)
{
	pid_t tid = stop->task->tid;
	if (!registers_from_tracee(tid, is_ours, &out->registers))
		return false;
	capture_copy(out, stop->target, &stop->plan);
	out->hidden_hash = 0;
	if (stop->wants_hidden) {
		uint8_t zone[ARCH_RED_ZONE];
		uint64_t below = out->registers.value[REGISTER_SP] - sizeof zone;
		size_t size = target_read(stop->target, below, zone, sizeof zone);
		uint64_t vectors = registers_hash_vectors(tid);
		out->hidden_hash = vectors ? hash_bytes(vectors, zone, size) : 0;
	}
	return true;
}

static int hold(struct tracer *tracer)
{
	struct stop *stop = tracer->stop;
	pid_t tid = stop->task->tid;
	if (stop->usage && clock_us(CLOCK_MONOTONIC) - tracer->asked_us > STARVED_US)
		return EBUSY;
	// The last look comes as late as it can. It is void if we lose the CPU after it, unless the
	// user asked for stops.
	struct proc_schedstat before = own_counts(tracer);
	if (has_moved_on(stop))
		return EAGAIN;
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL))
		return errno;
	stop->seized = tracer->tainted = true;
	if (stop->usage && own_counts(tracer).switches != before.switches)
		return EBUSY;

	int64_t began_us = clock_us(CLOCK_MONOTONIC);
	if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL))
		return ESRCH;
	siginfo_t info;
	int failure = wait_for_stop(tid, began_us, &info);
	stop->waited_us = clock_us(CLOCK_MONOTONIC) - began_us;
	if (failure)
		return failure;
	// A thread that is waiting for a CPU loses nothing until it gets one and stops. It may have
	// been stopped for as long as we then had to wait for one.
	if (stop->waited_us > MILLISECOND_US)
		began_us +=
			stop->waited_us - (own_counts(tracer).queued_ns - before.queued_ns) / 1000;

	bool is_ours = info.si_status == (SIGTRAP | PTRACE_EVENT_STOP << 8);
	bool copied = copy_stopped(stop, is_ours, tracer->capture);
	// A signal may have stopped it before we did, and has to be passed on.
	long signal = info.si_status >> 8 ? 0 : info.si_status;
	stop->pause_us = clock_us(CLOCK_MONOTONIC) - began_us;
	// PTRACE_DETACH cancels a step, and with it the thread's breakpoints for good. Our exit
	// does not.
	tracer->tainted = (KERNEL_STEPS_OVER_BREAKPOINTS && stop->had_breakpoint) ||
			  ptrace(PTRACE_DETACH, tid, NULL, signal);
	return copied ? 0 : ESRCH;
}

static void *serve(void *argument)
{
	struct tracer *tracer = argument;
	AUTO(close) int schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	tracer->schedstat = schedstat;
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGCONT };
	event._sigev_un._tid = gettid();
	tracer->has_watchdog = !timer_create(CLOCK_MONOTONIC, &event, &tracer->watchdog);
	sigset_t wanted;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGCONT);
	pthread_sigmask(SIG_UNBLOCK, &wanted, NULL);
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 })) {
		setpriority(PRIO_PROCESS, 0, PRIO_MIN);
		beside_ask_for_slice(SLICE_NS);
	}

	for (bool more = true; more;) {
		while (sem_wait(&tracer->asked))
			;
		if (!tracer->stop)
			break;
		tracer->failure = ENOMEM;
		if (tracer->has_watchdog) {
			set_watchdog(tracer, WATCHDOG_US);
			tracer->failure = hold(tracer);
		}
		// One that may have a tracee keeps the watchdog until it has exited.
		more = tracer->has_watchdog && !tracer->tainted;
		tracer->tainted = !more;
		if (more)
			set_watchdog(tracer, 0);
		sem_post(&tracer->answered);
	}
	return NULL;
}

static struct tracer *start(void)
{
	AUTO(free) struct tracer *tracer = NEW(struct tracer);
	sem_init(&tracer->asked, 0, 0);
	sem_init(&tracer->answered, 0, 0);
	struct sigaction suspend = { .sa_handler = suspend_between_holds, .sa_flags = SA_RESTART };
	sigaction(SIGTSTP, &suspend, NULL);
	sigaction(SIGCONT, &(struct sigaction){ .sa_handler = end_wait }, NULL);
	AUTO(error_free)
	struct error *err = background_start("pmpd-tracer", serve, tracer, &tracer->thread);
	return err ? NULL : TAKE(tracer);
}

void tracer_finish(void)
{
	if (!own_tracer)
		return;
	own_tracer->stop = NULL;
	sem_post(&own_tracer->asked);
	pthread_join(own_tracer->thread, NULL);
	if (own_tracer->has_watchdog)
		timer_delete(own_tracer->watchdog);
	free(TAKE(own_tracer));
}

int tracer_capture(struct stop *stop, struct capture *out)
{
	if (stop->usage && clock_us(CLOCK_MONOTONIC) < rest_until_us)
		return EBUSY;
	struct tracer *tracer = own_tracer = own_tracer ? own_tracer : start();
	if (!tracer)
		return ENOMEM;
	capture_rehearse(out, stop->target, &stop->plan, stop->likely_sp);
	tracer->stop = stop;
	tracer->capture = out;
	tracer->asked_us = clock_us(CLOCK_MONOTONIC);
	tracer->failure = EBUSY;
	holds++;
	if (!suspending) {
		sem_post(&tracer->asked);
		while (sem_wait(&tracer->answered))
			;
	}
	int failure = tracer->failure;
	if (tracer->tainted)
		tracer_finish();
	holds--;
	if (stop->pause_us > LONG_PAUSE_US)
		rest_until_us = clock_us(CLOCK_MONOTONIC) + REST_PER_PAUSE * stop->pause_us;
	return failure;
}
