#include "common/background.h"
#include "common/clock.h"
#include <signal.h>

struct error *background_start(const char *name, void *(*run)(void *), void *argument,
			       pthread_t *out)
{
	sigset_t all, before;
	sigfillset(&all);
	// A fault that is blocked kills the process, whatever its handler.
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	int code = pthread_create(out, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (code)
		return error_errno(code, "start a thread");
	pthread_setname_np(*out, name);
	return NULL;
}

bool background_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t timeout_us)
{
	int64_t until_us = clock_us(CLOCK_MONOTONIC) + timeout_us;
	struct timespec until = clock_timespec(until_us);
	return pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &until) == 0;
}
