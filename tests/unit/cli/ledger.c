#include "cli/commands/ledger.h"
#include "tests/unit/unit.h"
#include <stdio.h>

#define NOW_US (1000 * SECOND_US)

static char path[] = "/tmp/pmp-ledger-XXXXXX";

static void write_state(const char *text)
{
	FILE *file = fopen(path, "w");
	assert_non_null(file);
	fputs(text, file);
	fclose(file);
}

// Whether one run of `pmp stuck --state` reports thread 7, blocked since `since_s`. `host` is NULL
// without --from.
static bool is_news(const char *host, int since_s)
{
	struct process process = { .pid = 7, .host = host ? host : "here" };
	struct thread thread = { .process = &process, .tid = 7 };
	struct subject subject = { .thread = &thread };
	struct finding finding = { &subject, VERDICT_BLOCKED, .severity = SEVERITY_WARNING,
				   .window = { since_s * SECOND_US, NOW_US } };
	const struct finding *stuck = &finding;
	struct host hosts = { host, NOW_US };
	struct report report = { .evidence.at_us = NOW_US,
				 .findings = { &finding, 1 },
				 .hosts = { &hosts, host != NULL } };
	struct assessment assessment = { &report, .stuck = { &stuck, 1 } };
	AUTO(ledger_free) struct ledger *ledger = NULL;
	assert_ok(ledger_load(path, &ledger));
	ledger_sift(ledger, &assessment);
	assert_ok(ledger_save(ledger));
	assert_int_equal(assessment.known, !assessment.stuck.count);
	return assessment.stuck.count;
}

static void equal_ids_on_two_hosts_are_two_hangs(void **state)
{
	write_state("");
	assert_true(is_news("web1", 900));
	assert_true(is_news("web2", 900));
	assert_false(is_news("web1", 900));
	assert_false(is_news("web2", 900));
}

static void a_file_without_hosts_still_knows_its_own_hang_and_no_other(void **state)
{
	static const char old[] =
		"# pmp stuck state 1: pid tid severity ongoing since_us until_us\n"
		"7 7 1 1 900000000 950000000\n";
	write_state(old);
	assert_false(is_news(NULL, 901));
	write_state(old);
	assert_true(is_news("web2", 920));
	assert_false(is_news("web1", 900));
	assert_true(is_news("web3", 900));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_ids_on_two_hosts_are_two_hangs),
		cmocka_unit_test(a_file_without_hosts_still_knows_its_own_hang_and_no_other),
	};
	close(mkstemp(path));
	int failed = cmocka_run_group_tests(tests, NULL, NULL);
	unlink(path);
	return failed;
}
