// A reader that stays open, as the live screen's does, while the file changes under it.
#include "common/store/store.h"
#include "common/alloc.h"
#include "common/store/locks.h"
#include "tests/unit/unit.h"
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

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
	assert_ok(sql_exec(newer, "INSERT INTO state(id, kind, syscall, wchan, object, peer)"
				  " VALUES(2, 'sleeping', '', '', '', ':80')"));
	assert_int_equal(count_states(reader), 2);

	remove_database(path);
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
	remove_database(path);
}

enum {
	CLAIMS = 20000,
	STRIDE = 199,
};

// Stops with all but the last still claimed.
_Noreturn static void claim_many(const char *path, int count)
{
	struct locks *locks = NULL;
	bool has_all = !locks_open(path, &locks);
	for (int i = 1; i <= count && has_all; i++)
		has_all = locks_claim(locks, i * STRIDE);
	if (has_all) {
		locks_release(locks, count * STRIDE);
		raise(SIGSTOP);
	}
	_exit(EXIT_FAILURE);
}

static size_t count_kernel_locks(pid_t holder)
{
	FILE *list = fopen("/proc/locks", "re");
	size_t count = 0;
	for (char line[256]; fgets(line, sizeof line, list);) {
		const char *mode = strstr(line, "WRITE ");
		count += mode && strtol(mode + strlen("WRITE "), NULL, 10) == holder;
	}
	fclose(list);
	return count;
}

static void many_claims_take_few_locks_and_end_with_their_holder(void **state)
{
	char path[] = "/tmp/pmp-store-XXXXXX";
	close(mkstemp(path));
	// The second recorder must not take over what the first had.
	for (int count = CLAIMS, status; count >= CLAIMS / 2; count /= 2) {
		pid_t other = fork();
		if (!other)
			claim_many(path, count);
		assert_true(waitpid(other, &status, WUNTRACED) == other && WIFSTOPPED(status));
		size_t kernel_locks = count_kernel_locks(other);
		struct lock_holders holders = { 0 };
		assert_ok(locks_list(path, &holders));
		AUTO(locks_close) struct locks *locks = NULL;
		assert_ok(locks_open(path, &locks));
		int free_ones = 0;
		for (int i = 1; i <= count; i++)
			free_ones += locks_claim(locks, i * STRIDE);
		kill(other, SIGKILL);
		waitpid(other, NULL, 0);
		assert_in_range(kernel_locks, 1, 100);
		assert_int_equal(holders.count, count - 1);
		assert_int_equal(holders.items[count - 2].target, (count - 1) * STRIDE);
		assert_int_equal(holders.items[count - 2].recorder, other);
		assert_int_equal(free_ones, 1);
		assert_true(locks_claim(locks, (count - 1) * STRIDE));
		assert_int_equal(locks_overwrites(path), 0);
		free(holders.items);
	}
	remove_database(path);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_reader_follows_an_older_file_through_writes_and_its_upgrade),
		cmocka_unit_test(a_read_fails_if_its_data_was_overwritten_and_the_next_does_not),
		cmocka_unit_test(many_claims_take_few_locks_and_end_with_their_holder),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
