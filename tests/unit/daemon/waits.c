#include "daemon/waits/file_locks.h"
#include "daemon/waits/peers.h"
#include "daemon/waits/sessions.h"
#include "tests/unit/unit.h"
#include <netinet/tcp.h>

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

static void a_title_tells_what_a_session_is_doing(void **state)
{
	static const struct {
		const char *title;
		int activity; // -1 if it is not a client's session.
	} cases[] = {
		{ "postgres: app shop 10.0.0.7(41632) UPDATE waiting", SESSION_WAITING },
		{ "postgres: 15/main: app shop [local] idle in transaction  ",
		  SESSION_IN_TRANSACTION },
		{ "postgres: app shop ::1(5) idle in transaction (aborted)", SESSION_IDLE },
		{ "postgres: app shop ::1(5) idle", SESSION_IDLE },
		{ "postgres: waiting shop ::1(5) ALTER TABLE", SESSION_RUNNING },
		{ "postgres: autovacuum worker shop", -1 },
		{ "grep postgres: app shop [local] idle in transaction", -1 },
	};
	struct db_session first, session;
	assert_true(session_parse(cases[0].title, &first));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		bool is_session = session_parse(cases[i].title, &session);
		assert_int_equal(is_session ? (int)session.activity : -1, cases[i].activity);
		assert_true(!is_session || session.database == first.database);
	}
	assert_true(session_parse("postgres: app blog [local] idle", &session));
	assert_true(session.database != first.database);
}

static void a_reply_is_owed_to_the_side_that_sent_last(void **state)
{
	// Sent and received within one tick of the kernel's, after answers of several segments.
	const struct inet_socket tie = { .state = TCP_ESTABLISHED,
					 .sent_segments = 10,
					 .received_segments = 30,
					 .sent_us = 1000000,
					 .received_us = 1000000,
					 .acknowledged_us = 1000000 };
	struct inet_socket unacknowledged = tie, acknowledged = tie, kept_alive = tie, logs = tie;
	unacknowledged.unsent_bytes = 20;
	acknowledged.acknowledged_us += 40000;
	kept_alive.acknowledged_us += 60000000;
	logs.received_us = logs.received_segments = 0;
	assert_false(peers_may_be_asking(&tie));
	assert_true(peers_may_be_asking(&unacknowledged));
	assert_true(peers_may_be_asking(&acknowledged));
	assert_false(peers_may_be_asking(&kept_alive));
	assert_false(peers_may_be_asking(&logs));
	logs.moved_bytes = 600000; // An upload.
	assert_true(peers_may_be_asking(&logs));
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
		cmocka_unit_test(a_title_tells_what_a_session_is_doing),
		cmocka_unit_test(a_reply_is_owed_to_the_side_that_sent_last),
		cmocka_unit_test(locks_conflict_by_family_mode_owner_and_range),
		cmocka_unit_test(an_ipv4_peer_is_the_same_in_either_table),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
