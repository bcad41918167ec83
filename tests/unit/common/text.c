#include "common/text.h"
#include "tests/unit/unit.h"

static void ordinary_text_is_unchanged(void **state)
{
	assert_new_string(text_printable(""), "");
	assert_new_string(text_printable("größe 线程 🧵"), "größe 线程 🧵");
}

static void terminal_controls_are_escaped(void **state)
{
	assert_new_string(text_printable("\033[2J\n\177"), "\\x1b[2J\\x0a\\x7f");
	assert_new_string(text_printable("\xc2\x9b"), "\\xc2\\x9b");
	assert_new_string(text_printable("\xe2\x80\xa8"), "\\xe2\\x80\\xa8");
}

static void malformed_utf8_is_escaped(void **state)
{
	assert_new_string(text_valid_utf8("cut \xe7\xba"), "cut \\xe7\\xba");
	assert_new_string(text_valid_utf8("\xc0\xaf"), "\\xc0\\xaf");
	assert_new_string(text_valid_utf8("\xed\xa0\x80"), "\\xed\\xa0\\x80");
	assert_new_string(text_valid_utf8("\xf4\x90\x80\x80"), "\\xf4\\x90\\x80\\x80");
}

static void valid_utf8_keeps_controls(void **state)
{
	assert_new_string(text_valid_utf8("a\tb\n"), "a\tb\n");
}

static void a_misspelling_finds_its_word(void **state)
{
	static const char *const words[] = { "top", "stuck", "status", "timeline" };
	assert_string_equal(text_closest("stcuk", words, ARRAY_SIZE(words)), "stuck");
	assert_string_equal(text_closest("STATUS", words, ARRAY_SIZE(words)), "status");
	assert_string_equal(text_closest("timel", words, ARRAY_SIZE(words)), "timeline");
	assert_null(text_closest("banana", words, ARRAY_SIZE(words)));
}

static void a_word_is_found_only_whole_in_a_list(void **state)
{
	assert_int_equal(text_position("Other", "idle, lock or other"), 2);
	assert_int_equal(text_position("eu-stack", "gdb|eu-stack"), 1);
	static const char *const absent[] = { "", "or", "loc", "idle, lock" };
	for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
		assert_int_equal(text_position(absent[i], "idle, lock or other"), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ordinary_text_is_unchanged),
		cmocka_unit_test(terminal_controls_are_escaped),
		cmocka_unit_test(malformed_utf8_is_escaped),
		cmocka_unit_test(valid_utf8_keeps_controls),
		cmocka_unit_test(a_misspelling_finds_its_word),
		cmocka_unit_test(a_word_is_found_only_whole_in_a_list),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
