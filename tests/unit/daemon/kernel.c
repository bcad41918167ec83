#include "daemon/capture/kernel.h"
#include "tests/unit/unit.h"

static void the_range_is_from_6_16_to_6_18_5(void **state)
{
	assert_false(kernel_release_is_unsafe("5.16.0", ""));
	assert_false(kernel_release_is_unsafe("6.1.0-40-amd64", ""));
	assert_false(kernel_release_is_unsafe("6.15.11-200.fc42.x86_64", ""));
	assert_true(kernel_release_is_unsafe("6.16.12+deb13-amd64", ""));
	assert_true(kernel_release_is_unsafe("6.17-amd64", ""));
	assert_true(kernel_release_is_unsafe("6.17.7-300.fc43.x86_64", ""));
	assert_true(kernel_release_is_unsafe("6.17.8-300.fc43.x86_64", ""));
	assert_true(kernel_release_is_unsafe("6.17.13", ""));
	assert_true(kernel_release_is_unsafe("6.18.0-rc7", ""));
	assert_true(kernel_release_is_unsafe("6.18.5-arch1-1", ""));
	assert_false(kernel_release_is_unsafe("6.18.6-arch1-1", ""));
	assert_false(kernel_release_is_unsafe("7.16.0", ""));
}

static void early_candidates_for_6_19_are_not_trusted(void **state)
{
	assert_true(kernel_release_is_unsafe("6.19.0-rc4", ""));
	assert_true(kernel_release_is_unsafe("6.19.0-0.rc3.28.fc44.x86_64", ""));
	assert_false(kernel_release_is_unsafe("6.19.0-rc5", ""));
	assert_false(kernel_release_is_unsafe("6.19.0-arch1-1", ""));
}

static void ubuntu_is_judged_by_its_upstream_version(void **state)
{
	const char *release = "6.18.0-9-generic";
	assert_true(kernel_release_is_unsafe(release, ""));
	assert_true(kernel_release_is_unsafe(release, "Ubuntu 6.18.0-9.9-generic 6.18.2\n"));
	assert_false(kernel_release_is_unsafe(release, "Ubuntu 6.18.0-9.9-generic 6.18.9\n"));
	assert_true(kernel_release_is_unsafe(release, "Ubuntu 6.8.0-9.9-generic 6.8.12\n"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_range_is_from_6_16_to_6_18_5),
		cmocka_unit_test(early_candidates_for_6_19_are_not_trusted),
		cmocka_unit_test(ubuntu_is_judged_by_its_upstream_version),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
