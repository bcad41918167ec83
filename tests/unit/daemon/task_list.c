#include "daemon/runtimes/task_list.h"
#include "common/clock.h"
#include "tests/unit/unit.h"

// A made-up runtime, whose tasks are all at one place unless `spread`.
struct runtime {
	uint64_t count, progress;
	uint64_t awaited[16];
	bool spread, is_torn;
	struct host host;
	struct task_list list;
};

static bool list_tasks(void *self, struct host *host, struct task_sink *sink)
{
	const struct runtime *runtime = self;
	for (uint64_t id = 1; id <= runtime->count && !runtime->is_torn; id++) {
		struct frame frame = { .place.address = runtime->spread ? id : 1 };
		struct runtime_task task = {
			.id = id,
			.frames = &(struct frames){ &frame, 1 },
			.wait = TASK_RESULT,
			.progress = runtime->progress,
			.awaited = { id < ARRAY_SIZE(runtime->awaited) ? runtime->awaited[id] : 0 },
		};
		if (!tasks_add(sink, &task))
			return false;
	}
	return !runtime->is_torn;
}

// Returns the first group.
static const struct task_group *read_again(struct runtime *runtime)
{
	static const struct provider provider = { .tasks = list_tasks };
	runtime->host.now_us += SECOND_US;
	task_list_read(&runtime->list, &runtime->host, &(struct task_source){ &provider, runtime },
		       1);
	const struct listed_group *first = map_next(&runtime->list.groups, NULL);
	return first ? &first->facts : NULL;
}

static void clear(struct runtime *runtime)
{
	task_list_clear(&runtime->list);
	FOR_EACH(notice, &runtime->host.notices)
		free(*notice);
	free(runtime->host.notices.items);
}

static void a_wait_lasts_until_the_task_runs(void **state)
{
	struct runtime runtime = { .count = 3, .progress = 1 };
	read_again(&runtime);
	assert_int_equal(read_again(&runtime)->start_us, SECOND_US);
	runtime.progress = 2;
	assert_int_equal(read_again(&runtime)->start_us, 3 * SECOND_US);
	runtime.progress = 0;
	read_again(&runtime);
	assert_int_equal(read_again(&runtime)->start_us, 0);
	clear(&runtime);
}

static void one_torn_reading_loses_no_age(void **state)
{
	struct runtime runtime = { .count = 3, .progress = 1 };
	read_again(&runtime);
	runtime.is_torn = true;
	assert_int_equal(read_again(&runtime)->count, 3);
	runtime.is_torn = false;
	assert_int_equal(read_again(&runtime)->start_us, SECOND_US);
	runtime.is_torn = true;
	read_again(&runtime);
	assert_null(read_again(&runtime));
	clear(&runtime);
}

static void a_cycle_is_taken_out_of_its_group_and_a_chain_is_not(void **state)
{
	struct runtime runtime = { 12,
				   1,
				   { [1] = 2, [2] = 3, [3] = 4, [7] = 9, [9] = 7, [10] = 7 } };
	read_again(&runtime);
	assert_true(runtime.list.is_unsettled);
	assert_int_equal(read_again(&runtime)->count, 10);
	assert_int_equal(runtime.list.groups.count, 3);
	MAP_EACH(struct listed_group, group, &runtime.list.groups) {
		assert_int_equal(group->facts.start_us, SECOND_US);
		if (group->facts.count == 1)
			assert_int_equal(group->facts.id + group->facts.awaited[0], 7 + 9);
	}
	clear(&runtime);
}

static void tasks_that_come_and_go_are_no_growth(void **state)
{
	struct runtime runtime = { .progress = 1 };
	for (runtime.count = 10; runtime.count < 60; runtime.count += 10)
		read_again(&runtime);
	assert_int_equal(read_again(&runtime)->growth.rises, 5);
	runtime.count += 10;
	runtime.progress++;
	assert_int_equal(read_again(&runtime)->growth.rises, 0);
	clear(&runtime);
}

static void past_a_limit_the_rest_are_left_out_with_a_notice(void **state)
{
	struct runtime runtime = { .count = TASKS_MOST + 5, .progress = 1 };
	assert_int_equal(read_again(&runtime)->count, TASKS_MOST);
	assert_int_equal(runtime.host.notices.count, 1);
	runtime.count = TASK_MOST_GROUPS + 5;
	runtime.spread = true;
	read_again(&runtime);
	assert_int_equal(runtime.list.groups.count, TASK_MOST_GROUPS);
	assert_int_equal(runtime.host.notices.count, 2);
	clear(&runtime);
}

static bool list_costly_tasks(void *self, struct host *host, struct task_sink *sink)
{
	do {
		++*(int *)self;
		remote_charge(host->remote, REMOTE_BUDGET);
		for (int64_t end_us = clock_us(CLOCK_THREAD_CPUTIME_ID) + SECOND_US / 2;
		     clock_us(CLOCK_THREAD_CPUTIME_ID) < end_us;)
			;
	} while (tasks_skip(sink));
	return false;
}

static void a_few_costly_tasks_are_enough_to_end_a_reading(void **state)
{
	static const struct provider provider = { .tasks = list_costly_tasks };
	struct runtime runtime = { 0 };
	int offered = 0;
	task_list_read(&runtime.list, &runtime.host, &(struct task_source){ &provider, &offered },
		       1);
	assert_in_range(offered, 1, 5);
	clear(&runtime);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_lasts_until_the_task_runs),
		cmocka_unit_test(one_torn_reading_loses_no_age),
		cmocka_unit_test(a_cycle_is_taken_out_of_its_group_and_a_chain_is_not),
		cmocka_unit_test(tasks_that_come_and_go_are_no_growth),
		cmocka_unit_test(past_a_limit_the_rest_are_left_out_with_a_notice),
		cmocka_unit_test(a_few_costly_tasks_are_enough_to_end_a_reading),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
