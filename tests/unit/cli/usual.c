#include "cli/verdict/usual.h"
#include "tests/unit/unit.h"

// `count` calls that took `ms`, in the bar under `under_ms`.
#define BAR(count, ms, under_ms)                                                                   \
	{                                                                                          \
		(under_ms) * MILLISECOND_US, count, (count) * (ms)*MILLISECOND_US                  \
	}
#define SUMMARY(...)                                                                               \
	usual_summarize(&(struct histogram){ (struct bar[]){ __VA_ARGS__ },                        \
					     ARRAY_SIZE(((struct bar[]){ __VA_ARGS__ })) })

static void two_calls_say_nothing(void **state)
{
	assert_int_equal(usual_summarize(NULL).count, 0);
	assert_int_equal(SUMMARY(BAR(2, 50000, 60000)).count, 0);
}

static void nine_in_ten_are_under_the_bound(void **state)
{
	struct usual usual = SUMMARY(BAR(80, 50, 100), BAR(10, 150, 200), BAR(10, 900, 1000));
	assert_int_equal(usual.count, 100);
	assert_int_equal(usual.under_us, 200 * MILLISECOND_US);
	assert_int_equal(SUMMARY(BAR(89, 50, 100), BAR(11, 900, 1000)).under_us, SECOND_US);
}

static void a_long_poll_may_last_half_as_long_again(void **state)
{
	assert_int_equal(SUMMARY(BAR(3, 50000, 60000)).limit_us, 75 * SECOND_US);
	// Its length may lie across two bars.
	assert_int_equal(SUMMARY(BAR(2, 49900, 50000), BAR(2, 50100, 60000)).limit_us,
			 75 * SECOND_US);
	// Some polls end early, because there is news.
	assert_int_equal(SUMMARY(BAR(1, 400, 500), BAR(2, 7000, 8000), BAR(3, 18000, 20000),
				 BAR(4, 50000, 60000))
				 .limit_us,
			 75 * SECOND_US);
}

static void its_hangs_do_not_make_it_longer(void **state)
{
	assert_int_equal(SUMMARY(BAR(8, 50000, 60000), BAR(4, 590000, 600000)).limit_us,
			 75 * SECOND_US);
}

static void timeouts_of_a_quick_call_are_not_regular(void **state)
{
	assert_int_equal(SUMMARY(BAR(100, 50, 100), BAR(600, 60000, 80000)).limit_us, 0);
	assert_true(SUMMARY(BAR(600, 50, 100), BAR(100, 60000, 80000)).limit_us < SECOND_US);
}

static void nor_are_hangs_of_any_length(void **state)
{
	struct usual usual =
		SUMMARY(BAR(1, 45000, 50000), BAR(2, 110000, 120000), BAR(1, 590000, 600000));
	assert_int_equal(usual.limit_us, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_calls_say_nothing),
		cmocka_unit_test(nine_in_ten_are_under_the_bound),
		cmocka_unit_test(a_long_poll_may_last_half_as_long_again),
		cmocka_unit_test(its_hangs_do_not_make_it_longer),
		cmocka_unit_test(timeouts_of_a_quick_call_are_not_regular),
		cmocka_unit_test(nor_are_hangs_of_any_length),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
