#include "cli/runtimes/runtimes.h"
#include "tests/unit/unit.h"

static void a_method_loses_its_prefix_and_number(void **state)
{
	assert_new_string(runtimes_demangle("julia_climb_19", "/srv/tree.jl"), "climb");
	assert_new_string(runtimes_demangle("japi1__include_15996", NULL), "_include");
	assert_new_string(runtimes_demangle("julia_step_2_731.clone_1", "REPL[3]"), "step_2");
	assert_new_string(runtimes_demangle("jfptr_main_5", ""), "jfptr_main");
}

static void the_escapes_of_a_precompiled_image_are_undone(void **state)
{
	assert_new_string(runtimes_demangle("julia_setindexNOT._42", NULL), "setindex!");
	assert_new_string(runtimes_demangle("julia_YY.waitYY.398_7", NULL), "#wait#398");
	assert_new_string(runtimes_demangle("julia_CE.B1._7", NULL), "α");
}

static void other_languages_keep_such_names(void **state)
{
	assert_null(runtimes_demangle("julia_set_2", "fractal.c"));
	assert_null(runtimes_demangle("julia_init", NULL));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_method_loses_its_prefix_and_number),
		cmocka_unit_test(the_escapes_of_a_precompiled_image_are_undone),
		cmocka_unit_test(other_languages_keep_such_names),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
