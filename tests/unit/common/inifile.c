#include "common/inifile.h"
#include "tests/unit/unit.h"
#include <stdio.h>

static const char *const keys[] = { "name", "max-size" };

// The entries as "[section]key=value|", or the error.
static char *entries_of(const char *source, bool multiline)
{
	AUTO(free) char *text = xstrdup(source);
	struct ini_format format = { "x(5)", keys, ARRAY_SIZE(keys), multiline };
	struct ini_entries entries = { 0 };
	AUTO(error_free) struct error *err = ini_read("f", text, &format, &entries);
	char *list;
	FILE *out = open_memstream(&list, &(size_t){ 0 });
	for (const struct ini_entry *e = entries.items; !err && e < entries.items + entries.count;
	     e++)
		if (e->key)
			fprintf(out, "%s=%s|", e->key, e->value);
		else
			fprintf(out, "[%s]", e->value);
	fputs(err ? err->message : "", out);
	fclose(out);
	free(entries.items);
	return list;
}

static void untidy_files_read_like_a_clean_one(void **state)
{
	static const char *const texts[] = {
		"[a]\nname = x y\nmax-size = 1",
		"; top\n[ a ] # one\nNAME: x y ; not * else\n\n  # more\nMax_Size=1 # \"\n",
		"[a]\n\tname = \"x y\"  # why\n\tmax size = '1'  \n",
		"[a]\nname = “x y”\n    max-size = 1\n",
		"\xc2\xa0[a]\nname\xc2\xa0=\xc2\xa0x\xc2\xa0y\xc2\xa0\n\xef\xbb\xbfmax-size = 1",
	};
	for (size_t i = 0; i < 2 * ARRAY_SIZE(texts); i++)
		assert_new_string(entries_of(texts[i / 2], i % 2), "[a]name=x y|max-size=1|");
}

static void quotes_keep_what_would_be_a_comment(void **state)
{
	assert_new_string(entries_of("name = ' a ; b # c ' ; d\nname = a#b;c", false),
			  "name= a ; b # c |name=a#b;c|");
}

static void nothing_long_is_cut_and_empty_sections_are_seen(void **state)
{
	AUTO(free) char *text = xasprintf("#%0999d\n[%0999d]\n[b]\nname = %09999d\n", 0, 1, 2);
	AUTO(free) char *expected = xasprintf("[%0999d][b]name=%09999d|", 1, 2);
	assert_new_string(entries_of(text, false), expected);
}

static void only_an_indented_line_continues_a_value(void **state)
{
	assert_new_string(entries_of(" name = a\n  name::b # c\n\n  [vdso]\n [d]", true),
			  "name=a|name=name::b|name=[vdso]|[d]");
	assert_new_string(entries_of(" name = a\n b\n c::d", true), "name=a|name=b|name=c::d|");
	assert_new_string(entries_of(" name = a\n nmae = b", true), "f:2: unknown key 'nmae'");
	assert_new_string(entries_of("name = a\nb\n[c", true),
			  "f:2: expected KEY = VALUE or [SECTION]");
	assert_new_string(entries_of("name = a\n  nmae = b", false), "f:2: unknown key 'nmae'");
}

static void only_values_have_to_be_utf8(void **state)
{
	assert_new_string(entries_of("# gr\xf6\xdf\nname = gr\xf6\xdf", false),
			  "f:2: name: 'gr\\xf6\\xdf' is not UTF-8 text");
}

static void a_password_keeps_its_punctuation(void **state)
{
	static const char *const cases[][2] = {
		{ "me:secret \n", "secret" },
		{ "# prod\n\nme: \"a #b\"\xc2\xa0# why\nother", "a #b" },
		{ "'me:secret'", "secret" },
		{ "me:#a;b:c=d", "#a;b:c=d" },
		{ "me:\"a'b ", "\"a'b" },
		{ "me:", "" },
	};
	char *user, *password;
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(free) char *text = xstrdup(cases[i][0]);
		assert_true(ini_first_pair(text, &user, &password));
		assert_string_equal(user, "me");
		assert_string_equal(password, cases[i][1]);
	}
	assert_false(ini_first_pair((char[]){ "# a:b\nsecret" }, &user, &password));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(untidy_files_read_like_a_clean_one),
		cmocka_unit_test(quotes_keep_what_would_be_a_comment),
		cmocka_unit_test(nothing_long_is_cut_and_empty_sections_are_seen),
		cmocka_unit_test(only_an_indented_line_continues_a_value),
		cmocka_unit_test(only_values_have_to_be_utf8),
		cmocka_unit_test(a_password_keeps_its_punctuation),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
