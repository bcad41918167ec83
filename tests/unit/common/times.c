#include "common/times.h"
#include "tests/unit/unit.h"

// 2025-03-30 12:00 in Berlin, ten hours after its clocks went forward.
static const int64_t now_us = INT64_C(1743328800) * SECOND_US;

static int64_t duration(const char *text)
{
	int64_t us = -1;
	assert_ok(duration_parse(text, &us));
	return us;
}

static struct time_text utc(const char *text)
{
	int64_t us = 0;
	assert_ok(time_parse(text, now_us, &us));
	return time_format_utc(us);
}

static void durations_have_units_or_are_seconds(void **state)
{
	assert_int_equal(duration("500ms"), 500 * MILLISECOND_US);
	assert_int_equal(duration("1h30m"), 90 * MINUTE_US);
	assert_int_equal(duration("5 min"), 5 * MINUTE_US);
	assert_int_equal(duration("2 days 1 hour"), 49 * HOUR_US);
	assert_int_equal(duration("1.5"), 1500 * MILLISECOND_US);
	assert_int_equal(duration("0"), 0);
}

static void anything_else_is_not_a_duration(void **state)
{
	static const char *const texts[] = { "", "-5s", "5x", "1h30", "nan", "1e3", "5 5", "s" };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_fails(duration_parse(texts[i], &(int64_t){ 0 }), "is not a duration");
	assert_fails(duration_parse("99999999999999999999d", &(int64_t){ 0 }), "too long");
}

static void times_are_local_unless_they_name_a_zone(void **state)
{
	assert_string_equal(utc("03:00").text, "2025-03-30T01:00:00.000Z");
	assert_string_equal(utc("yesterday 03:00").text, "2025-03-29T02:00:00.000Z");
	assert_string_equal(utc("2025-01-31").text, "2025-01-30T23:00:00.000Z");
	assert_string_equal(utc("2025-01-31T03:00:05.25Z").text, "2025-01-31T03:00:05.250Z");
	assert_string_equal(utc("2025-01-31 03:00-05:30").text, "2025-01-31T08:30:00.000Z");
	assert_string_equal(utc("20250131").text, "2025-01-30T23:00:00.000Z");
	assert_string_equal(utc("2025-01-31t03:00:00+0100").text, "2025-01-31T02:00:00.000Z");
	assert_string_equal(utc("today 9:30 utc").text, "2025-03-30T09:30:00.000Z");
	assert_string_equal(utc("yesterday 3pm").text, "2025-03-29T14:00:00.000Z");
	assert_string_equal(utc("12:15 AM").text, "2025-03-29T23:15:00.000Z");
	assert_string_equal(utc("@86400.5").text, "1970-01-02T00:00:00.500Z");
}

static void relative_times_lie_in_the_past(void **state)
{
	assert_string_equal(utc("10m").text, "2025-03-30T09:50:00.000Z");
	assert_string_equal(utc("2 hours ago").text, "2025-03-30T08:00:00.000Z");
	assert_string_equal(utc("23:00").text, "2025-03-29T22:00:00.000Z");
}

static void impossible_times_are_refused(void **state)
{
	static const char *const texts[] = { "",         "25:00",      "2025-02-30", "3:5",
					     "@",        "03:00 CEST", "03:00.5",    "03:00:5",
					     "03:00+99", "26-12-29" };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_fails(time_parse(texts[i], now_us, &(int64_t){ 0 }), "is not a time");
}

static void a_bare_number_is_not_taken_for_seconds_ago(void **state)
{
	static const char *const texts[] = { "12.30",    "1230",       "9",         "202611",
					     "20261332", "1738292400", "29.12.2026" };
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_fails(time_parse(texts[i], now_us, &(int64_t){ 0 }), "is ambiguous");
	assert_string_equal(utc("-90").text, "2025-03-30T09:58:30.000Z");
}

static void durations_are_shown_in_at_most_two_units(void **state)
{
	assert_string_equal(duration_format(45).text, "45us");
	assert_string_equal(duration_format(duration("3.24s")).text, "3.2s");
	assert_string_equal(duration_format(duration("59.7s")).text, "1m");
	assert_string_equal(duration_format(duration("252s")).text, "4m12s");
	assert_string_equal(duration_format(duration("51h10m")).text, "2d3h");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(durations_have_units_or_are_seconds),
		cmocka_unit_test(anything_else_is_not_a_duration),
		cmocka_unit_test(times_are_local_unless_they_name_a_zone),
		cmocka_unit_test(relative_times_lie_in_the_past),
		cmocka_unit_test(impossible_times_are_refused),
		cmocka_unit_test(a_bare_number_is_not_taken_for_seconds_ago),
		cmocka_unit_test(durations_are_shown_in_at_most_two_units),
	};
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", true);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
