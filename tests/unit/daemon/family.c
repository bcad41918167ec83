#include "daemon/sampler/family.h"
#include "common/clock.h"
#include "tests/unit/unit.h"

enum {
	FIRST_PID = 1 << 23, // No process has such an id.
	GENERATIONS = 4,
	USED_US = 1000,
};

// Each is the child of the one before, and was born a second ago. Returns what they have to record.
static int64_t join_in_order(const int *order, pid_t first_parent)
{
	struct proc_stat stat = { 0 };
	stat.start_ticks = (clock_us(CLOCK_BOOTTIME) / SECOND_US - 1) * sysconf(_SC_CLK_TCK);
	for (int i = 0; i < GENERATIONS; i++) {
		stat.parent_pid = order[i] ? FIRST_PID + order[i] - 1 : first_parent;
		family_join(FIRST_PID + order[i], &stat, USED_US);
	}
	int64_t claimed_us = 0;
	for (int i = 0; i < GENERATIONS; i++)
		claimed_us += family_claim(FIRST_PID + i, &stat);
	for (int i = 0; i < GENERATIONS; i++)
		family_leave(FIRST_PID + i);
	return claimed_us;
}

static const int orders[][GENERATIONS] = {
	{ 0, 1, 2, 3 }, { 0, 2, 1, 3 }, { 0, 3, 2, 1 }, { 3, 2, 1, 0 }, { 1, 3, 0, 2 }
};

static void new_children_count_from_birth_in_whatever_order_they_join(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
		assert_int_equal(join_in_order(orders[i], getpid()), (GENERATIONS - 1) * USED_US);
}

static void what_was_used_before_the_watch_does_not_count(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
		assert_int_equal(join_in_order(orders[i], FIRST_PID - 1), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(new_children_count_from_birth_in_whatever_order_they_join),
		cmocka_unit_test(what_was_used_before_the_watch_does_not_count),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
