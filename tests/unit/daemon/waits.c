#include "daemon/waits/file_locks.h"
#include "daemon/waits/socket_table.h"
#include "tests/unit/unit.h"

static struct file_lock parsed(const char *line)
{
	struct file_lock lock;
	assert_true(file_lock_parse(line, &lock));
	return lock;
}

static void waiters_and_leases_hold_no_lock(void **state)
{
	struct file_lock lock;
	assert_false(file_lock_parse("1: -> FLOCK  ADVISORY  WRITE 9 fe:00:12 0 EOF", &lock));
	assert_false(file_lock_parse("2: LEASE  ACTIVE    READ 9 fe:00:12 0 EOF", &lock));
	assert_false(file_lock_parse("", &lock));
}

static void locks_conflict_by_family_mode_owner_and_range(void **state)
{
	static const struct {
		const char *held;
		bool conflicts;
	} cases[] = {
		{ "1: POSIX  ADVISORY  WRITE 8 fe:00:12 0 EOF", true },
		{ "1: OFDLCK ADVISORY  WRITE -1 fe:00:12 19 30", true },
		{ "1: OFDLCK ADVISORY  WRITE -1 fe:00:12 20 30", false },
		{ "1: POSIX  ADVISORY  READ 8 fe:00:12 0 EOF", false },
		{ "1: POSIX  ADVISORY  WRITE 7 fe:00:12 0 EOF", false },
		{ "1: POSIX  ADVISORY  WRITE 8 fe:00:13 0 EOF", false },
		{ "1: FLOCK  ADVISORY  WRITE 8 fe:00:12 0 EOF", false },
	};
	struct file_lock wanted = parsed("\t1: POSIX  ADVISORY  READ 7 fe:00:12 10 19");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct file_lock held = parsed(cases[i].held);
		assert_int_equal(file_locks_conflict(&wanted, &held), cases[i].conflicts);
	}
}

static void an_ipv4_peer_is_the_same_in_either_table(void **state)
{
	struct inet_socket four, six;
	assert_true(inet_socket_parse("  0: 0100007F:9C40 0100007F:1538 01 00000005:00000002 "
				      "00:00000000 00000000     0        0 4711 1",
				      &four));
	assert_true(inet_socket_parse("  3: 0000000000000000FFFF00000100007F:1538 "
				      "0000000000000000FFFF00000100007F:9C40 01 00000000:00000000 "
				      "00:00000000 00000000     0        0 4712 1",
				      &six));
	assert_memory_equal(&four.remote, &six.local, sizeof four.remote);
	assert_int_equal(four.remote.port, 5432);
	assert_int_equal(four.unsent_bytes, 5);
	assert_int_equal(four.unread_bytes, 2);
	assert_int_equal(four.inode, 4711);
	assert_false(inet_socket_parse("  sl  local_address rem_address   st", &four));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(waiters_and_leases_hold_no_lock),
		cmocka_unit_test(locks_conflict_by_family_mode_owner_and_range),
		cmocka_unit_test(an_ipv4_peer_is_the_same_in_either_table),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
