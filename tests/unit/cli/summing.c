// Two connections sum one window, and each sees the file at a moment of its own.
#include "cli/query/summing.h"
#include "common/clock.h"
#include "common/store/store.h"
#include "common/text.h"
#include "tests/unit/unit.h"
#include <unistd.h>

// Bucket N covers hour N and has one row of 10^N samples, so a total says which were counted.
static const char recording[] =
	"INSERT INTO bucket VALUES (1, 1, 3600e6, 3600e6), (2, 1, 7200e6, 3600e6),"
	" (3, 1, 10800e6, 3600e6);"
	"INSERT INTO sample VALUES (1, 1, 1, 1, 10, 0, 0), (2, 1, 1, 1, 100, 0, 0),"
	" (3, 1, 1, 1, 1000, 0, 0)";
static const char merge[] = "DELETE FROM bucket WHERE id = 3; DELETE FROM sample WHERE bucket = 3;"
			    "UPDATE sample SET n = 1100 WHERE bucket = 2";

static double samples_in(const struct sums *sums)
{
	double total = 0;
	for (size_t i = 0; i < sums->capacity; i++)
		total += sums->entries[i].thread ? sums->entries[i].amount.n : 0;
	return total;
}

// `change` is written after the first reader has begun, and before the second does.
static double sum_across(const char *path, const char *change)
{
	AUTO(store_close) sqlite3 *writer = NULL;
	AUTO(store_close) sqlite3 *reader = NULL;
	assert_ok(store_open_writer(path, &writer));
	assert_ok(sql_exec(writer, recording));
	assert_ok(store_open_second_reader(path, &reader));
	assert_ok(sql_exec(reader, "BEGIN; SELECT count(*) FROM bucket"));
	assert_ok(sql_exec(writer, change));

	struct sums sums = { 0 };
	summing_attach(reader, &sums);
	AUTO(sqlite3_finalize) sqlite3_stmt *stmt = NULL;
	assert_ok(summing_prepare(reader, &stmt));
	struct helper *helper = helper_start(reader, (struct window){ 0, 9 * HOUR_US });
	assert_non_null(helper);
	for (int64_t hour = 1; hour <= 3; hour++) {
		struct window extent = { hour * HOUR_US, (hour + 1) * HOUR_US };
		if (!helper_takes(helper, hour, extent))
			assert_ok(summing_add_bucket(stmt, hour));
	}
	assert_ok(helper_finish(helper, stmt, &sums));
	double total = samples_in(&sums);
	free(sums.entries);
	return total;
}

static void each_bucket_counts_once(void **state)
{
	assert_float_equal(sum_across(*state, ""), 1110, 0);
}

static void a_merge_between_the_two_reads_loses_nothing(void **state)
{
	assert_float_equal(sum_across(*state, merge), 1110, 0);
}

static int make_file(void **state)
{
	*state = xstrdup("/tmp/pmp-summing-XXXXXX");
	return close(mkstemp(*state));
}

static int remove_files(void **state)
{
	AUTO(free) char *path = *state;
	AUTO(free) char *log = xasprintf("%s-wal", path);
	AUTO(free) char *index = xasprintf("%s-shm", path);
	unlink(log);
	unlink(index);
	return unlink(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(each_bucket_counts_once, make_file, remove_files),
		cmocka_unit_test_setup_teardown(a_merge_between_the_two_reads_loses_nothing,
						make_file, remove_files),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
