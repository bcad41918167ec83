#include "daemon/capture/event.h"
#include "common/clock.h"
#include "tests/unit/unit.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
	DELAY_NS = 20000,
	STACK_BYTES = 1024,
	ROUNDS = 500,
};

static void *spin(void *tid)
{
	*(atomic_int *)tid = gettid();
	while (*(atomic_int *)tid)
		;
	return NULL;
}

// It does not sleep, so as to see the capture at the very moment that it is written.
static bool fires(struct event *timer, struct capture *capture)
{
	int64_t deadline_us = clock_us(CLOCK_MONOTONIC) + 30 * SECOND_US;
	while (!event_collect(timer, capture))
		if (clock_us(CLOCK_MONOTONIC) > deadline_us)
			return false;
	return true;
}

static void a_timer_that_is_rearmed_at_once_fires_again(void **state)
{
	static atomic_int tid;
	pthread_t thread;
	assert_int_equal(pthread_create(&thread, NULL, spin, &tid), 0);
	while (!tid)
		;
	struct capture capture = { 0 };
	struct event *timer = event_timer(tid, DELAY_NS, STACK_BYTES);
	assert_non_null(timer);
	for (int i = 0; i < ROUNDS; i++) {
		assert_true(fires(timer, &capture));
		assert_true(event_rearm(timer, DELAY_NS, STACK_BYTES));
	}
	event_close(timer);
	capture_clear(&capture);
	tid = 0;
	pthread_join(thread, NULL);
}

int main(void)
{
	if (!event_timers_allowed()) {
		puts("skipped: perf timers are not to be had here");
		return 77; // To meson.
	}
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_timer_that_is_rearmed_at_once_fires_again),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
