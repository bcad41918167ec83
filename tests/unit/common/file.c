#include "common/file.h"
#include "common/sizes.h"
#include "tests/unit/unit.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static struct error *read_bytes(const char *bytes, size_t size, char **text)
{
	FILE *stream = fmemopen((void *)bytes, size, "r");
	struct error *err = file_read_stream(stream, 32, text);
	fclose(stream);
	return err;
}

static void a_mark_gives_the_encoding_and_lines_end_in_lf(void **state)
{
	static const struct {
		const char *bytes;
		size_t size;
	} files[] = {
		{ BYTES("ö\nz") },
		{ BYTES("ö\rz") },
		{ BYTES("ö\r\r\nz") },
		{ BYTES("\xef\xbb\xbfö\r\nz") },
		{ BYTES("\xff\xfe\xf6\0\r\0\n\0z\0") },
		{ BYTES("\xfe\xff\0\xf6\0\n\0z") },
		{ BYTES("\xff\xfe\0\0\xf6\0\0\0\n\0\0\0z\0\0\0") },
	};
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		char *text = NULL;
		assert_ok(read_bytes(files[i].bytes, files[i].size, &text));
		assert_new_string(text, "ö\nz");
	}
	char *text = NULL;
	assert_ok(read_bytes(BYTES("a\r\rb\r"), &text));
	assert_new_string(text, "a\n\nb\n");
}

static void nothing_is_guessed(void **state)
{
	char *text = NULL;
	assert_fails(read_bytes(BYTES("a\0b\0"), &text), "not UTF-8 text: byte 1 is NUL");
	assert_fails(read_bytes(BYTES("\xff\xfez\0\0\xdcz\0"), &text), "byte 4 is not");
	assert_fails(read_bytes(BYTES("123456789012345678901234567890123"), &text),
		     "limit of 32 B");
}

static ssize_t read_endless_line(void *total, char *buffer, size_t size)
{
	memset(buffer, 'x', size);
	*(size_t *)total += size;
	return (ssize_t)size;
}

static void an_endless_line_is_refused_at_the_limit(void **state)
{
	size_t total = 0;
	FILE *stream = fopencookie(&total, "r", (cookie_io_functions_t){ read_endless_line });
	assert_fails(file_read_stream(stream, GIB, &(char *){ NULL }), "limit of 16.0 MiB");
	fclose(stream);
	assert_in_range(total, 16 * MIB, 17 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mark_gives_the_encoding_and_lines_end_in_lf),
		cmocka_unit_test(nothing_is_guessed),
		cmocka_unit_test(an_endless_line_is_refused_at_the_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
