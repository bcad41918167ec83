// crowd SLEEPERS [BUSY [WAKERS [WORKERS [MS]]]]: threads of each kind, 30 frames deep.
// A waker wakes every MS, by default 10. Workers are forked processes that sleep.
#include "program.h"

static pthread_barrier_t arrived;
static long wake_us;

FRAME static void stay_asleep(void)
{
	for (;;)
		pause();
}

FRAME static void stay_busy(void)
{
	for (;;)
		burn(1000);
}

FRAME static void keep_waking(void)
{
	// Not all at once.
	for (long us = random() % wake_us;; us = wake_us)
		usleep(us);
}

FRAME static void descend(int depth, void (*leaf)(void))
{
	volatile char locals[64] __attribute__((unused));
	locals[0] = 0;
	if (depth > 1) {
		descend(depth - 1, leaf);
		return;
	}
	pthread_barrier_wait(&arrived);
	leaf();
}

FRAME static void *member(void *leaf)
{
	descend(26, leaf);
	return NULL;
}

static void start_threads(long count, const char *name, void (*leaf)(void))
{
	for (long i = 0; i < count; i++)
		start_thread(name, member, leaf);
}

static void fork_workers(long count)
{
	for (long i = 0; i < count; i++) {
		pid_t pid = fork();
		CHECK(pid >= 0);
		if (pid == 0) {
			pthread_barrier_init(&arrived, NULL, 1);
			member(stay_asleep);
		}
	}
}

int main(int argc, char **argv)
{
	long sleepers = argument(argc, argv, 1, 0), busy = argument(argc, argv, 2, 0);
	long wakers = argument(argc, argv, 3, 0);
	wake_us = 1000 * argument(argc, argv, 5, 10);
	fork_workers(argument(argc, argv, 4, 0));
	pthread_barrier_init(&arrived, NULL, sleepers + busy + wakers + 1);
	start_threads(sleepers, "sleeper", stay_asleep);
	start_threads(busy, "busy", stay_busy);
	start_threads(wakers, "waker", keep_waking);
	pthread_barrier_wait(&arrived);
	ready();
	await_line();
	return 0;
}
