#include "cli/views/stuck/explain.h"
#include "tests/unit/unit.h"

#define NOW_US (100000 * SECOND_US)

static struct error *fill(struct source *source, const struct query *query,
			  const struct report_options *options, struct report *report)
{
	report->evidence.at_us = NOW_US;
	report->evidence.watched = (struct watched){ HOUR_US, .since_us = NOW_US - HOUR_US };
	PUSH(&report->hosts, { "old", NOW_US, HOUR_US });
	PUSH(&report->hosts, { "new", NOW_US, 2 * SECOND_US });
	return NULL;
}

static void one_host_does_not_vouch_for_another(void **state)
{
	AUTO(rules_free) struct rules *rules = NULL;
	assert_ok(rules_load(NULL, 0, &rules));
	struct findings_source fleet = { .fill = fill };
	struct criteria criteria = { { { DEFAULT_THRESHOLD_US } }, MINUTE_US, NOW_US };
	AUTO(assessment_free) struct assessment *assessment = NULL;
	assert_ok(assessment_load(&fleet.source, &(struct query){ .rules = rules }, &criteria,
				  &assessment));
	assert_int_equal(assessment->status, SEVERITY_UNKNOWN);
	assert_new_string(
		explain_answer(assessment),
		"new was watched for only 2s of the 30s threshold; wait for 29s more of recording");
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(one_host_does_not_vouch_for_another) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
