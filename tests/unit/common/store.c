// A reader that stays open, as the live screen's does, while a file of format 1 changes under it.
#include "common/store/store.h"
#include "common/alloc.h"
#include "tests/unit/unit.h"

extern const char format1_sql[];

static int64_t count_states(sqlite3 *reader)
{
	int64_t count = 0;
	assert_ok(store_begin_read(reader));
	assert_ok(sql_integer(reader, "SELECT count(peer) FROM state", &count));
	assert_ok(sql_exec(reader, "COMMIT"));
	return count;
}

static void a_reader_follows_an_older_file_through_writes_and_its_upgrade(void **state)
{
	char path[] = "/tmp/pmp-store-XXXXXX";
	close(mkstemp(path));
	AUTO(store_close) sqlite3 *older = NULL;
	AUTO(store_close) sqlite3 *newer = NULL;
	AUTO(store_close) sqlite3 *reader = NULL;
	assert_int_equal(sqlite3_open(path, &older), SQLITE_OK);
	assert_ok(sql_exec(older, "PRAGMA synchronous = OFF"));
	assert_ok(sql_exec(older, format1_sql));
	assert_ok(sql_exec(older, "PRAGMA application_id = 0x706d7064; PRAGMA user_version = 1"));
	assert_ok(store_open_reader(path, &reader));
	assert_int_equal(count_states(reader), 0);

	assert_ok(sql_exec(older, "INSERT INTO state VALUES(1, 'running', '', '', '')"));
	assert_int_equal(count_states(reader), 1);

	assert_ok(store_open_writer(path, &newer));
	assert_ok(sql_exec(newer,
			   "INSERT INTO state VALUES(2, 'sleeping', '', '', '', ':80', '', '')"));
	assert_int_equal(count_states(reader), 2);

	static const char *const suffixes[] = { "", "-wal", "-shm" };
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		AUTO(free) char *file = xasprintf("%s%s", path, suffixes[i]);
		unlink(file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reader_follows_an_older_file_through_writes_and_its_upgrade),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
