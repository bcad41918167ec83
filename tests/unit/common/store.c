// A reader that stays open, as the live screen's does, while the file changes under it.
#include "common/store/store.h"
#include "common/alloc.h"
#include "common/store/locks.h"
#include "tests/unit/unit.h"
#include <string.h>

extern const char format1_sql[];

static void remove_files(const char *path)
{
	static const char *const suffixes[] = { "", "-wal", "-shm", "-lock" };
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		AUTO(free) char *file = xasprintf("%s%s", path, suffixes[i]);
		unlink(file);
	}
}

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
	assert_ok(sql_exec(newer, "INSERT INTO state(id, kind, syscall, wchan, object, peer)"
				  " VALUES(2, 'sleeping', '', '', '', ':80')"));
	assert_int_equal(count_states(reader), 2);

	remove_files(path);
}

static void a_read_fails_if_its_data_was_overwritten_and_the_next_does_not(void **state)
{
	char path[] = "/tmp/pmp-store-XXXXXX";
	close(mkstemp(path));
	AUTO(store_close) sqlite3 *writer = NULL;
	AUTO(store_close) sqlite3 *reader = NULL;
	AUTO(locks_close) struct locks *locks = NULL;
	assert_ok(store_open_writer(path, &writer));
	assert_ok(locks_open(path, &locks));
	assert_ok(store_open_second_reader(path, &reader));
	for (int round = 0; round < 2; round++) {
		assert_ok(store_begin_read(reader));
		assert_ok(store_check_read(reader, NULL));
		assert_ok(locks_count_overwrite(locks));
		AUTO(error_free) struct error *err = store_check_read(reader, NULL);
		assert_true(err && strstr(err->message, "overwrote"));
		assert_ok(sql_exec(reader, "COMMIT"));
	}
	remove_files(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reader_follows_an_older_file_through_writes_and_its_upgrade),
		cmocka_unit_test(a_read_fails_if_its_data_was_overwritten_and_the_next_does_not),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
