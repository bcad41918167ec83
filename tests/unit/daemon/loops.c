#include "daemon/runtimes/loops.h"
#include "common/clock.h"
#include "tests/unit/unit.h"

#define TICK_US (50 * MILLISECOND_US)
enum {
	STEP = 100000, // Of the counter, in a tick.
	CONSTANT = 3000,
};

struct thread {
	struct loops loops;
	int64_t now_us;
};

// Returns for how many ticks the thread has now been advancing.
static int64_t read_as(struct thread *thread, int64_t counter, int64_t constant)
{
	struct chain chain = { .calls = { &(struct interpreted_call){ .token = 1 }, 1 },
			       .integers = { counter, constant },
			       .is_integer = 3 };
	struct interpreted report = { 0 };
	loops_add(&thread->loops, &chain, false, thread->now_us += TICK_US);
	loops_report(&thread->loops, &report);
	return report.advancing_us ? (thread->now_us - report.advancing_us) / TICK_US : 0;
}

static void a_counter_outlasts_torn_readings(void **state)
{
	struct thread thread = { 0 };
	for (int64_t tick = 0; tick < 1000; tick++) {
		int64_t counter = tick * STEP, constant = CONSTANT;
		if (tick % 50 == 10 || (tick > 100 && tick % 50 < 3))
			counter = CONSTANT;
		if (tick % 50 == 20)
			counter *= 1000;
		if (tick % 50 == 30) {
			constant = counter;
			counter = CONSTANT;
		}
		assert_int_equal(read_as(&thread, counter, constant), tick < 4 ? 0 : tick);
	}
}

static void a_job_is_not_taken_for_much_longer_than_it_is(void **state)
{
	for (int64_t length = 1; length < 200; length++) {
		struct thread thread = { 0 };
		for (int64_t tick = 0; tick < 1000; tick++)
			assert_in_range(read_as(&thread, tick % length * STEP, CONSTANT), 0,
					length + length / 8);
	}
}

static void short_jobs_do_not_add_up(void **state)
{
	struct thread thread = { 0 };
	unsigned seed = 1;
	for (int tick = 0; tick < 1000000; tick++)
		assert_in_range(read_as(&thread, rand_r(&seed), CONSTANT), 0, SECOND_US / TICK_US);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_counter_outlasts_torn_readings),
		cmocka_unit_test(a_job_is_not_taken_for_much_longer_than_it_is),
		cmocka_unit_test(short_jobs_do_not_add_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
