#include "common/background.h"
#include "common/alloc.h"
#include "common/clock.h"
#include <signal.h>

struct start {
	const char *name;
	void *(*run)(void *);
	void *argument;
};

// It names itself, since naming another thread takes a write to /proc.
static void *begin(void *argument)
{
	struct start start = *(struct start *)argument;
	free(argument);
	pthread_setname_np(pthread_self(), start.name);
	return start.run(start.argument);
}

struct error *background_start(const char *name, void *(*run)(void *), void *argument,
			       pthread_t *out)
{
	sigset_t all, before;
	sigfillset(&all);
	// A fault that is blocked kills the process, whatever its handler.
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	struct start *start = NEW(struct start);
	*start = (struct start){ name, run, argument };
	int code = pthread_create(out, NULL, begin, start);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!code)
		return NULL;
	free(start);
	return error_errno(code, "start a thread");
}

void background_run(const char *name, void *(*run)(void *), void *argument)
{
	pthread_t thread;
	AUTO(error_free) struct error *err = background_start(name, run, argument, &thread);
	if (err)
		run(argument);
	else
		pthread_detach(thread);
}

bool background_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t timeout_us)
{
	int64_t until_us = clock_us(CLOCK_MONOTONIC) + timeout_us;
	struct timespec until = clock_timespec(until_us);
	return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) == 0;
}
