// brief command MICROSECONDS             uses that much CPU time, and exits
// brief threads MICROSECONDS COUNT       does so in one thread after another
// brief requests MICROSECONDS COUNT      the same in four lanes, and each then sleeps for 30 ms
// brief spinners MICROSECONDS COUNT      does so in that many threads at once
// brief server MICROSECONDS COUNT        does so that many times, each after a sleep
//
// All but the first start and exit on a line of input. In between they print the seconds that they
// used, slept in a request and waited for a CPU.
#include "program.h"
#include <stdatomic.h>

static long work_us, count;
static atomic_long slept_ns, queued_ns;

FRAME static void work(void)
{
	int64_t end_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) + work_us * 1000;
	while (now_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns)
		burn(50000);
}

static long own_queued_ns(void)
{
	char text[128] = "";
	FILE *file = fopen("/proc/thread-self/schedstat", "r");
	CHECK(file && fgets(text, sizeof text, file));
	fclose(file);
	return strtol(strchr(text, ' '), NULL, 10);
}

FRAME static void await_reply(void)
{
	int64_t start_ns = now_ns(CLOCK_MONOTONIC), before_ns = own_queued_ns();
	usleep(30000);
	int64_t late_ns = own_queued_ns() - before_ns;
	slept_ns += now_ns(CLOCK_MONOTONIC) - start_ns - late_ns;
	queued_ns += late_ns;
}

static void *compute(void *unused)
{
	work();
	queued_ns += own_queued_ns();
	return NULL;
}

static void *request(void *unused)
{
	work();
	await_reply();
	return NULL;
}

static void *one_by_one(void *is_request)
{
	for (long i = 0; i < count; i++)
		pthread_join(start_thread("brief", is_request ? request : compute, NULL), NULL);
	return NULL;
}

static void at_once(long threads, void *(*run)(void *))
{
	pthread_t started[threads];
	for (long i = 0; i < threads; i++)
		started[i] = start_thread("lane", run, "");
	for (long i = 0; i < threads; i++)
		pthread_join(started[i], NULL);
}

static void serve(void)
{
	long before_ns = own_queued_ns();
	for (long i = 0; i < count; i++) {
		usleep(120000);
		work();
	}
	queued_ns = own_queued_ns() - before_ns;
}

int main(int argc, char **argv)
{
	work_us = argument(argc, argv, 2, 0);
	count = argument(argc, argv, 3, 1);
	if (!strcmp(argv[1], "command")) {
		work();
		return 0;
	}
	ready();
	await_line();
	int64_t start_ns = now_ns(CLOCK_PROCESS_CPUTIME_ID);
	if (!strcmp(argv[1], "threads"))
		one_by_one(NULL);
	else if (!strcmp(argv[1], "requests"))
		at_once(4, one_by_one);
	else if (!strcmp(argv[1], "spinners"))
		at_once(count, compute);
	else
		serve();
	printf("%f %f %f\n", (double)(now_ns(CLOCK_PROCESS_CPUTIME_ID) - start_ns) / 1e9,
	       (double)slept_ns / 1e9, (double)queued_ns / 1e9);
	say("done");
	await_line();
}
