// Threads that work beside the main one, and their locks.
#pragma once
#include "common/error.h"
#include <pthread.h>

// Starts a thread that has every signal but SIGBUS blocked.
MUST_USE struct error *background_start(const char *name, void *(*run)(void *), void *argument,
					pthread_t *out);
// The same for work that may hang and that nobody waits for. Failing a thread, the caller does it.
void background_run(const char *name, void *(*run)(void *), void *argument);

// pthread_cond_wait() for at most this long. False if the time ran out.
bool background_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t timeout_us);

DEFINE_AUTO(pthread_mutex_t *, pthread_mutex_unlock)

// Holds `mutex` until the end of the scope.
#define LOCK_SCOPE(mutex)                                                                          \
	AUTO(pthread_mutex_unlock) pthread_mutex_t *locked_ = (mutex);                             \
	pthread_mutex_lock(locked_)
