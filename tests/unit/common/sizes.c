#include "common/sizes.h"
#include "tests/unit/unit.h"

static int64_t parsed(const char *text)
{
	int64_t bytes = -1;
	assert_ok(size_parse(text, &bytes));
	return bytes;
}

static void units_are_binary_unless_they_end_in_plain_b(void **state)
{
	assert_int_equal(parsed("512"), 512);
	assert_int_equal(parsed("500m"), 500 * MIB);
	assert_int_equal(parsed("1.5 GiB"), 1536 * MIB);
	assert_int_equal(parsed("2Gi"), 2 * GIB);
	assert_int_equal(parsed("2GB"), 2000000000);
}

static void anything_else_is_refused(void **state)
{
	static const char *const bad[] = { "",     "G",   "-1G", "1,5G", "1e9",
					   "0x10", "inf", "1X",  "1GG",  "99999999999T" };
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_fails(size_parse(bad[i], &(int64_t){ 0 }), "bad size");
}

static void sizes_are_shown_in_the_largest_unit(void **state)
{
	assert_string_equal(size_format(1023).text, "1023 B");
	assert_string_equal(size_format(1536).text, "1.5 KiB");
	assert_string_equal(size_format(GIB).text, "1.0 GiB");
}

static void counts_are_shown_in_threes(void **state)
{
	assert_string_equal(count_format(999).text, "999");
	assert_string_equal(count_format(12400).text, "12,400");
	assert_string_equal(count_format(INT64_MAX).text, "9,223,372,036,854,775,807");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(units_are_binary_unless_they_end_in_plain_b),
		cmocka_unit_test(anything_else_is_refused),
		cmocka_unit_test(sizes_are_shown_in_the_largest_unit),
		cmocka_unit_test(counts_are_shown_in_threes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
