#include "daemon/record/writer.h"
#include "common/sizes.h"
#include "tests/unit/unit.h"

// Retention keeps that much free, at the cost of history.
static void making_the_tables_is_not_the_largest_write(void **state)
{
	char path[] = "/tmp/pmp-writer-XXXXXX";
	close(mkstemp(path));
	struct writer *writer = NULL;
	assert_ok(writer_open(path, &writer));
	writer_begin(writer);
	writer_run(writer, "INSERT INTO setting VALUES('name', 1)", "");
	assert_ok(writer_commit(writer));
	assert_int_equal(writer_largest_write_bytes(writer), 4 * KIB);
	writer_close(writer);
	remove_database(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(making_the_tables_is_not_the_largest_write),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
