// Observations made by hand, for what the recordings in tests/replay do not show.
#include "daemon/progress/progress.h"
#include "common/clock.h"
#include "tests/unit/unit.h"
#include <errno.h>
#include <sys/syscall.h>

#define AT(seconds) ((int64_t)((seconds)*SECOND_US))
enum {
	IN_SELECT = 0x100,
	IN_LOCK = 0x200,
	IN_REQUEST = 0x400,
	ACCEPT = 0x500,
	ACCEPTED = 0x580, // Where that returns to.
	ON_DISK = 0x600,
	COMPUTING = 0x300
};

// A thread whose main() calls one function or another.
struct bench {
	struct progress *progress;
	struct probe_request request;
	struct proc_schedstat counts;
	int64_t io_bytes;
	int64_t wake_result; // What a breakpoint on the last sleep would give.
	bool interpreted;
	uint64_t source; // Where it has fetched a request since the last look, or 0.
};

static bool is_at_source(const struct breakpoint *breakpoint, uint64_t source)
{
	return breakpoint->address == source ||
	       (source == ACCEPT && breakpoint->address == ACCEPTED);
}

static void look(struct bench *bench, int64_t now_us, uint64_t pc)
{
	AUTO(module_unref) struct module *module = module_named("[test]");
	struct frame frames[] = { { pc, 0x7000, .interrupted = true, .place = { module, pc } },
				  { pc + 0x1000, 0x7100, .place = { module, pc + 0x1000 } } };
	if (bench->interpreted)
		frames[0].token = pc;
	AUTO(stack_unref)
	struct stack *stack =
		stack_new((struct place[]){ frames[0].place, frames[1].place }, 2, false);
	const struct proc_syscall call = { pc == IN_REQUEST ? SYS_clock_nanosleep : SYS_pselect6,
					   .sp = 0x7000, .pc = pc };
	bench->counts.switches++;
	bench->counts.cpu_ns += 100000;
	struct observation seen = {
		.now_us = now_us,
		.counts = bench->counts,
		.state.kind = pc == COMPUTING ? STATE_RUNNING
			      : pc == ON_DISK ? STATE_DISK
					      : STATE_SLEEPING,
		.call = pc == COMPUTING ? NULL : &call,
		.stack = stack,
		.frames = frames,
		.frame_count = 2,
		.complete = true,
		.probes = { .io_bytes = bench->io_bytes,
			    .accept_sites = { 1, { ACCEPT } },
			    .has_library_sites = true },
	};
	for (size_t i = 0; i < ARCH_BREAKPOINTS; i++) {
		const struct breakpoint *breakpoint = &bench->request.breakpoints[i];
		if (breakpoint->use == BREAKPOINT_WAKE)
			seen.probes.breakpoints[i] =
				(struct breakpoint_result){ BREAKPOINT_FIRED, bench->wake_result };
		if (breakpoint->use == BREAKPOINT_WORK && is_at_source(breakpoint, bench->source))
			seen.probes.breakpoints[i] =
				(struct breakpoint_result){ BREAKPOINT_FIRED, 1, 0x7000, ACCEPTED };
	}
	bench->request = *progress_step(bench->progress, &seen);
}

static void a_home_was_last_visited_when_the_thread_left_it(void **state)
{
	struct bench bench = { progress_new(), .wake_result = 1 };
	for (int second = 1; second <= 4; second++)
		look(&bench, AT(second), IN_SELECT);
	look(&bench, AT(64), COMPUTING);
	look(&bench, AT(79), COMPUTING);
	struct facts facts = progress_facts(bench.progress, AT(79));
	assert_int_equal(facts.homes.count, 1);
	assert_int_equal(facts.homes.items[0].last_us, AT(64));
	assert_int_equal(facts.homes.items[0].slept_us, AT(63));
	facts_clear(&facts);
	progress_free(bench.progress);
}

// It goes into a lock wait at 2 s, and is woken at 3 s and 12 s, each time reading a few bytes.
static int64_t start_of_a_wait_woken_with(int64_t result)
{
	struct bench bench = { progress_new(), .wake_result = result };
	look(&bench, AT(1), IN_SELECT);
	look(&bench, AT(2), IN_LOCK);
	bench.io_bytes += 128;
	look(&bench, AT(3), IN_LOCK);
	bench.io_bytes += 128;
	look(&bench, AT(12), IN_LOCK);
	struct facts facts = progress_facts(bench.progress, AT(49));
	int64_t start_us = facts.wait.start_us;
	facts_clear(&facts);
	progress_free(bench.progress);
	return start_us;
}

static void signals_do_not_split_a_wait_even_if_they_go_through_a_pipe(void **state)
{
	assert_int_equal(start_of_a_wait_woken_with(-EINTR), AT(2));
}

static void data_moved_after_any_other_wake_does(void **state)
{
	assert_int_equal(start_of_a_wait_woken_with(1), AT(12));
	assert_int_equal(start_of_a_wait_woken_with(0), AT(12));
}

static int64_t start_of_a_disk_wait_woken_every(int seconds)
{
	struct bench bench = { progress_new() };
	for (int i = 1; i <= 3; i++)
		look(&bench, AT(i * seconds), ON_DISK);
	struct facts facts = progress_facts(bench.progress, AT(3 * seconds + 30));
	int64_t start_us = facts.wait.start_us;
	facts_clear(&facts);
	progress_free(bench.progress);
	return start_us;
}

static void a_wait_for_a_disk_outlasts_the_kernels_own_timeouts(void **state)
{
	assert_int_equal(start_of_a_disk_wait_woken_every(60), AT(60));
	assert_int_equal(start_of_a_disk_wait_woken_every(1), AT(3));
}

// From 5 s to 65 s it is always found in the same frames, and never asleep at home.
static int64_t age_of_an_interpreted_request(uint64_t source)
{
	struct bench bench = { progress_new(), .interpreted = true, .source = source };
	for (int second = 1; second <= 4; second++)
		look(&bench, AT(second), IN_SELECT);
	for (int half = 10; half <= 130; half++)
		look(&bench, AT(half) / 2, IN_REQUEST);
	struct facts facts = progress_facts(bench.progress, AT(66));
	int64_t age_us = facts.calls.count ? AT(65) - facts.calls.items[0].start_us : 0;
	facts_clear(&facts);
	progress_free(bench.progress);
	return age_us;
}

static void an_interpreted_call_starts_afresh_when_the_thread_fetches_work(void **state)
{
	assert_int_equal(age_of_an_interpreted_request(0), AT(60));
	assert_in_range(age_of_an_interpreted_request(ACCEPT), 0, AT(1));
	assert_in_range(age_of_an_interpreted_request(IN_SELECT), 0, AT(1));
}

// It wakes once in each request, and its stack has native calls to watch both inside and outside
// the interpreter's. With the survey of its system calls, that is more probes than breakpoints.
static void a_source_of_work_gets_its_turn_among_other_probes(void **state)
{
	AUTO(module_unref) struct module *module = module_named("[test]");
	struct progress *progress = progress_new();
	struct probe_request request = { 0 };
	for (int64_t now_us = AT(10); now_us <= AT(300); now_us += AT(10)) {
		uint64_t pc = now_us <= AT(40) ? IN_SELECT : IN_REQUEST;
		struct frame frames[6];
		struct place places[ARRAY_SIZE(frames)];
		for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
			places[i] = (struct place){ module, 0x1000 * i + (i < 3 ? pc : 0) };
			frames[i] = (struct frame){ places[i].address, 0x7000 + 0x100 * i,
						    .token = i == 2 ? pc : 0, .place = places[i] };
		}
		AUTO(stack_unref)
		struct stack *stack = stack_new(places, ARRAY_SIZE(places), false);
		const struct proc_syscall call = { pc == IN_REQUEST ? SYS_clock_nanosleep
								    : SYS_pselect6,
						   .pc = pc };
		struct observation seen = {
			now_us,
			.state.kind = STATE_SLEEPING,
			.call = &call,
			.stack = stack,
			.frames = frames,
			.frame_count = ARRAY_SIZE(frames),
			.complete = true,
			.probes = { .accept_sites = { 1, { ACCEPT } }, .has_library_sites = true },
		};
		for (uint64_t site = 1; site <= CALL_SITES; site++)
			call_sites_add(&seen.probes.attempt_sites, site);
		for (size_t i = 0; i < ARCH_BREAKPOINTS; i++) {
			const struct breakpoint *set = &request.breakpoints[i];
			if (set->use == BREAKPOINT_WAKE || is_at_source(set, ACCEPT) ||
			    (set->use == BREAKPOINT_CALL && set->call > 2))
				seen.probes.breakpoints[i] =
					(struct breakpoint_result){ BREAKPOINT_FIRED, 1,
								    .return_address = ACCEPTED };
		}
		request = *progress_step(progress, &seen);
		struct facts facts = progress_facts(progress, now_us);
		FOR_EACH(lasting, &facts.calls)
			if (lasting->depth > 3 && pc == IN_REQUEST)
				assert_in_range(now_us - lasting->start_us, 0, AT(20));
		assert_true(pc == IN_SELECT || now_us - facts.wait.start_us <= AT(20));
		facts_clear(&facts);
	}
	progress_free(progress);
}

static void calls_do_not_age_while_a_running_thread_has_no_stack(void **state)
{
	struct bench bench = { progress_new() };
	AUTO(stack_unref) struct stack *lost = stack_new(NULL, 0, true);
	look(&bench, AT(1), IN_SELECT);
	struct observation seen = { .stack = lost };
	for (size_t i = 0; i < ARCH_BREAKPOINTS; i++)
		seen.probes.breakpoints[i].outcome = BREAKPOINT_REFUSED;
	for (seen.now_us = AT(2); seen.now_us <= AT(60); seen.now_us += AT(1))
		progress_step(bench.progress, &seen);
	struct facts facts = progress_facts(bench.progress, AT(30));
	assert_int_equal(facts.calls.count, 0);
	facts_clear(&facts);
	progress_free(bench.progress);
}

static void a_thread_that_was_asleep_from_the_first_gets_no_breakpoint(void **state)
{
	struct bench bench = { progress_new() };
	look(&bench, AT(1), IN_SELECT);
	for (size_t i = 0; i < ARCH_BREAKPOINTS; i++)
		assert_int_equal(bench.request.breakpoints[i].use, BREAKPOINT_FREE);
	progress_free(bench.progress);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_home_was_last_visited_when_the_thread_left_it),
		cmocka_unit_test(signals_do_not_split_a_wait_even_if_they_go_through_a_pipe),
		cmocka_unit_test(data_moved_after_any_other_wake_does),
		cmocka_unit_test(a_wait_for_a_disk_outlasts_the_kernels_own_timeouts),
		cmocka_unit_test(an_interpreted_call_starts_afresh_when_the_thread_fetches_work),
		cmocka_unit_test(a_source_of_work_gets_its_turn_among_other_probes),
		cmocka_unit_test(calls_do_not_age_while_a_running_thread_has_no_stack),
		cmocka_unit_test(a_thread_that_was_asleep_from_the_first_gets_no_breakpoint),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
