#include "daemon/capture/route.h"
#include "common/clock.h"
#include "daemon/arch/syscalls.h"
#include "tests/unit/unit.h"
#include <sys/syscall.h>

#define MS INT64_C(1000000)
#define NOW_US (1000 * SECOND_US)

// What a thread did between two readings. The first is its life before pmpd came.
struct step {
	int64_t cpu_ms, system_ms, sleeps, stops, faults, reads, read_bytes, writes, written_bytes;
};

static const struct life {
	const char *name;
	enum method stack, spin; // By default, with no timer.
	struct step steps[4];
} lives[] = {
	{ "has just started", METHOD_SOON, METHOD_NONE, { { 10, .reads = 3 } } },
	{ "has only computed", METHOD_STOP, METHOD_STOP, { { 20, .sleeps = 3, .reads = 9 } } },
	{ "slept for page faults",
	  METHOD_STOP,
	  METHOD_STOP,
	  { { 50, .sleeps = 90, .faults = 90 } } },
	{ "slept only in our stops",
	  METHOD_STOP,
	  METHOD_STOP,
	  { { 50 }, { 5000, .system_ms = 100, .sleeps = 999, .stops = 999 } } },
	{ "has just printed a line",
	  METHOD_SOON,
	  METHOD_NONE,
	  { { 50 }, { 5000, .writes = 1, .written_bytes = 80 } } },
	{ "printed a line and went on",
	  METHOD_STOP,
	  METHOD_STOP,
	  { { 50 }, { 5000 }, { 10, .writes = 1, .written_bytes = 80 }, { 20 } } },
	{ "read its input and went on",
	  METHOD_STOP,
	  METHOD_STOP,
	  { { 10 }, { 10, .reads = 1, .read_bytes = 1 << 20 }, { 50 } } },
	{ "made large reads before pmpd came",
	  METHOD_NONE,
	  METHOD_NONE,
	  { { 5000, .reads = 50, .read_bytes = 50 << 20 }, { 990 } } },
	{ "used to sleep", METHOD_NONE, METHOD_NONE, { { 5000, .sleeps = 9 }, { 990 } } },
	{ "used to sleep, long ago",
	  METHOD_STOP,
	  METHOD_STOP,
	  { { 5000, .sleeps = 9 }, { 1000 } } },
	{ "sleeps every 2 s",
	  METHOD_NONE,
	  METHOD_NONE,
	  { { 10 }, { 2000 }, { 10, .sleeps = 1 }, { 7900 } } },
	{ "slept every 2 s, and no longer does",
	  METHOD_STOP,
	  METHOD_STOP,
	  { { 10 }, { 2000 }, { 10, .sleeps = 1 }, { 8100 } } },
	{ "slept once in an hour, a minute ago",
	  METHOD_STOP,
	  METHOD_STOP,
	  { { 10 }, { 3600000 }, { 10, .sleeps = 1 }, { 60000 } } },
	{ "reads much every 2 s",
	  METHOD_NONE,
	  METHOD_NONE,
	  { { 10 }, { 2000 }, { 10, .reads = 1, .read_bytes = 1 << 20 }, { 2000 } } },
	{ "made a large write that did not block",
	  METHOD_NONE,
	  METHOD_NONE,
	  { { 10, .writes = 1, .written_bytes = 4097 }, { 9000 } } },
	{ "made a large write, long ago",
	  METHOD_NONE,
	  METHOD_STOP,
	  { { 10, .writes = 1, .written_bytes = 200000 }, { 3600000 } } },
	{ "may have made one among small ones",
	  METHOD_NONE,
	  METHOD_NONE,
	  { { 10, .writes = 100, .written_bytes = 200000 }, { 990 } } },
	{ "is in a long call", METHOD_NONE, METHOD_NONE, { { 500 }, { 50, .system_ms = 50 } } },
	{ "retries a read that finds nothing",
	  METHOD_NONE,
	  METHOD_STOP,
	  { { 500, .system_ms = 300 }, { 50, .system_ms = 30, .reads = 9999 } } },
};

static struct history history_of(const struct life *life)
{
	struct history history = { 0 };
	struct task_usage usage = { .running = true };
	for (size_t i = 0; i < ARRAY_SIZE(life->steps) && life->steps[i].cpu_ms; i++) {
		const struct step *step = &life->steps[i];
		usage.cpu_ns += step->cpu_ms * MS;
		usage.system_ns += step->system_ms * MS;
		usage.sleeps += step->sleeps;
		usage.major_faults += step->faults;
		usage.reads += step->reads;
		usage.read_bytes += step->read_bytes;
		usage.writes += step->writes;
		usage.written_bytes += step->written_bytes;
		history.stops += step->stops;
		history_add(&history, &usage, SECOND_US);
	}
	return history;
}

static void check(const struct life *life, enum route route, enum purpose purpose, bool has_timer,
		  enum method expected)
{
	struct history history = history_of(life);
	enum method method = route_choose(route, purpose, has_timer, &history, NOW_US);
	if (method != expected)
		fail_msg("a thread that %s, on route %s, for purpose %d: method %d, not %d",
			 life->name, route_names[route], purpose, method, expected);
}

static void by_default_only_a_thread_that_computes_is_stopped(void **state)
{
	for (const struct life *life = lives; life < lives + ARRAY_SIZE(lives); life++) {
		check(life, ROUTE_AUTO, PURPOSE_STACK, false, life->stack);
		check(life, ROUTE_AUTO, PURPOSE_SPIN, false, life->spin);
		check(life, ROUTE_AUTO, PURPOSE_NATIVE_CALLS, false, METHOD_NONE);
	}
}

static enum method method_at_first_reading(struct quiet_stretch past, enum purpose purpose)
{
	struct history history = { .past = past };
	history_add(&history, &(struct task_usage){ true, 5000 * MS, .sleeps = 90 }, SECOND_US);
	return route_choose(ROUTE_AUTO, purpose, false, &history, NOW_US);
}

static void what_an_earlier_burst_saw_can_justify_the_stops_for_a_spin(void **state)
{
	const struct quiet_stretch lasting = { 4000 * MS, 90 }, brief = { 4010 * MS, 90 },
				   over = { 4000 * MS, 89 };
	assert_int_equal(method_at_first_reading(lasting, PURPOSE_SPIN), METHOD_STOP);
	assert_int_equal(method_at_first_reading(lasting, PURPOSE_STACK), METHOD_NONE);
	assert_int_equal(method_at_first_reading(brief, PURPOSE_SPIN), METHOD_NONE);
	assert_int_equal(method_at_first_reading(over, PURPOSE_SPIN), METHOD_NONE);
}

static void with_a_timer_only_a_spin_needs_a_stop(void **state)
{
	for (const struct life *life = lives; life < lives + ARRAY_SIZE(lives); life++) {
		check(life, ROUTE_AUTO, PURPOSE_STACK, true, METHOD_PERF);
		check(life, ROUTE_AUTO, PURPOSE_NATIVE_CALLS, true, METHOD_PERF);
		check(life, ROUTE_AUTO, PURPOSE_SPIN, true, life->spin);
	}
}

static void the_users_choice_holds_for_every_purpose(void **state)
{
	for (const struct life *life = lives; life < lives + ARRAY_SIZE(lives); life++) {
		for (enum purpose purpose = 0; purpose <= PURPOSE_SPIN; purpose++) {
			check(life, ROUTE_NO_STOP, purpose, false, METHOD_NONE);
			check(life, ROUTE_NO_STOP, purpose, true,
			      purpose == PURPOSE_SPIN ? METHOD_NONE : METHOD_PERF);
			check(life, ROUTE_PTRACE, purpose, true, METHOD_STOP);
		}
	}
}

static void a_call_that_cannot_be_restarted_rules_out_stops(void **state)
{
	const struct {
		long number;
		bool on_socket, fails;
	} sleeps[] = { { SYS_epoll_pwait, false, true },
		       { SYS_read, true, true },
		       { SYS_read, false, false },
		       { SYS_ppoll, false, false } };
	for (size_t i = 0; i < ARRAY_SIZE(sleeps); i++) {
		struct history history = history_of(&lives[1]);
		history_add_sleep(&history, &(struct proc_syscall){ sleeps[i].number },
				  sleeps[i].on_socket, NOW_US);
		for (enum route route = ROUTE_AUTO; route <= ROUTE_PTRACE; route++)
			assert_int_equal(
				route_choose(route, PURPOSE_STACK, false, &history, NOW_US),
				sleeps[i].fails && !KERNEL_RESTARTS_CALLS ? METHOD_NONE
									  : METHOD_STOP);
	}
}

static void a_sleep_in_a_large_send_is_remembered(void **state)
{
	struct history history = history_of(&lives[1]);
	history_add_sleep(&history, &(struct proc_syscall){ SYS_sendto, { 3, 0, 100 } }, false,
			  NOW_US);
	assert_int_equal(route_choose(ROUTE_AUTO, PURPOSE_STACK, false, &history, NOW_US),
			 METHOD_STOP);
	history_add_sleep(&history, &(struct proc_syscall){ SYS_sendto, { 3, 0, 9000 } }, false,
			  NOW_US);
	for (enum purpose purpose = 0; purpose <= PURPOSE_SPIN; purpose++) {
		assert_int_equal(route_choose(ROUTE_AUTO, purpose, false, &history, 2 * NOW_US),
				 METHOD_NONE);
		assert_int_equal(route_choose(ROUTE_PTRACE, purpose, false, &history, NOW_US + 1),
				 METHOD_NONE);
		assert_int_equal(route_choose(ROUTE_PTRACE, purpose, false, &history, 2 * NOW_US),
				 METHOD_STOP);
	}
}

static void a_thread_that_is_slow_to_stop_is_left_for_a_while(void **state)
{
	struct history history = history_of(&lives[1]);
	history_add_stop(&history, 4 * MILLISECOND_US, NOW_US);
	assert_int_equal(route_choose(ROUTE_AUTO, PURPOSE_STACK, false, &history, NOW_US + 1),
			 METHOD_STOP);
	history_add_stop(&history, 80 * MILLISECOND_US, NOW_US);
	assert_int_equal(route_choose(ROUTE_AUTO, PURPOSE_STACK, false, &history, NOW_US + 1),
			 METHOD_LATER);
	assert_int_equal(
		route_choose(ROUTE_AUTO, PURPOSE_STACK, false, &history, NOW_US + SECOND_US),
		METHOD_STOP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(by_default_only_a_thread_that_computes_is_stopped),
		cmocka_unit_test(what_an_earlier_burst_saw_can_justify_the_stops_for_a_spin),
		cmocka_unit_test(with_a_timer_only_a_spin_needs_a_stop),
		cmocka_unit_test(the_users_choice_holds_for_every_purpose),
		cmocka_unit_test(a_call_that_cannot_be_restarted_rules_out_stops),
		cmocka_unit_test(a_sleep_in_a_large_send_is_remembered),
		cmocka_unit_test(a_thread_that_is_slow_to_stop_is_left_for_a_while),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
