#include "cli/commands/ledger.h"
#include "tests/unit/unit.h"
#include <stdio.h>

static char path[] = "/tmp/pmp-ledger-XXXXXX";

// A process of one thread, blocked unless it is a holder.
struct actor {
	pid_t pid;
	int since_s;
	const char *peer; // That owes it a reply, or NULL.
	pid_t parent_pid;
	const char *host;
	bool holds; // It is healthy, and the others wait for its lock.
	const char *server; // The name of its peer's program. Every actor's is "app".
	bool is_new; // Only the samples have its peer so far.
};

enum mail {
	NONE,
	ALERT,
	RECOVERY
};

static int forget(void **state)
{
	return truncate(path, 0);
}

// What one run of `pmp stuck --state` sends at `now_s`. The actors end with one that has no pid.
static enum mail check(int now_s, const struct actor *actors)
{
	static const struct function function = { .name = "query",
						  .short_name = "query",
						  .marks.request = true };
	static const struct frame frame = { &function };
	AUTO(free) struct stack *stack = xcalloc(1, sizeof *stack + sizeof(struct frame *));
	stack->frames[stack->depth++] = &frame;
	struct {
		struct process process;
		struct thread thread;
		struct end end;
		struct state state;
		struct subject subject;
		struct finding finding;
	} parts[4];
	struct report *report = NEW(struct report);
	report->evidence.at_us = now_s * SECOND_US;
	report->evidence.exited = true; // So that it needs no threads of its own.
	AUTO(assessment_free) struct assessment *assessment = NEW(struct assessment);
	*assessment = (struct assessment){ report,
					   { .options.thresholds.stuck_us = 30 * SECOND_US,
					     .now_us = now_s * SECOND_US },
					   .watched_us = HOUR_US };
	for (size_t i = 0; actors[i].pid; i++) {
		const struct actor *actor = &actors[i];
		__auto_type part = &parts[i];
		part->process = (struct process){ i, actor->pid, actor->host, "app",
						  .parent_pid = actor->parent_pid };
		part->thread = (struct thread){ i, &part->process, actor->pid };
		part->end = (struct end){ END_SOCKET_READ, END_UNANSWERED, actor->peer };
		part->state = (struct state){ .peer = { actor->peer, actor->server } };
		part->subject =
			(struct subject){ .thread = &part->thread,
					  .state = &part->state,
					  .wait.activity = ACTIVITY_LOCK,
					  .ends = { &part->end, actor->peer && !actor->is_new } };
		part->finding = (struct finding){
			&part->subject,
			actor->holds ? VERDICT_WAITING : VERDICT_BLOCKED,
			.severity = actor->holds ? SEVERITY_OK : SEVERITY_WARNING,
			.window = { actor->since_s * SECOND_US, now_s * SECOND_US },
			.stack = stack,
			.cause = i && actors[0].holds ? &parts[0].finding : NULL,
		};
		PUSH(actor->holds ? &assessment->healthy : &assessment->stuck, &part->finding);
	}
	AUTO(ledger_free) struct ledger *ledger = NULL;
	assert_ok(ledger_load(path, &(struct selectors){ 0 }, &ledger));
	ledger_sift(ledger, assessment, &(struct stalls){ 0 });
	assert_ok(ledger_save(ledger));
	return assessment->stuck.count ? ALERT : assessment->recovered.count ? RECOVERY : NONE;
}

#define EXPECT(mail, now_s, ...)                                                                   \
	assert_int_equal(check(now_s, (struct actor[]){ __VA_ARGS__, { 0 } }), mail)

static void equal_ids_on_two_hosts_are_two_hangs(void **state)
{
	EXPECT(ALERT, 100, { 7, 50, .host = "web1" });
	EXPECT(ALERT, 110, { 7, 50, .host = "web1" }, { 7, 50, .host = "web2" });
	EXPECT(NONE, 120, { 7, 50, .host = "web1" }, { 7, 50, .host = "web2" });
}

static void all_that_wait_for_one_peer_are_one_incident(void **state)
{
	EXPECT(ALERT, 100, { 7, 50, "db:5432" });
	EXPECT(NONE, 110, { 0 });
	EXPECT(NONE, 160, { 8, 120, "db:5432" }, { 9, 125, "db:5432" });
	EXPECT(NONE, 165, { 11, 130, "db:5432", .server = "postgres", .is_new = true });
	EXPECT(ALERT, 170, { 8, 120, "db:5432" }, { 10, 130, "cache:6379" });
}

static void a_proxy_goes_with_one_hang_of_its_server_and_hides_no_other(void **state)
{
	struct actor proxy = { 5, 49, "127.0.0.1:8000", .server = "app" };
	EXPECT(ALERT, 100, { 7, 50, "db:5432" });
	EXPECT(NONE, 105, { 4, 49, "127.0.0.1:8001", .server = "app" });
	EXPECT(NONE, 110, { 7, 50, "db:5432", .server = "postgres" }, proxy);
	EXPECT(NONE, 120, proxy);
	EXPECT(ALERT, 130, { 7, 50, "db:5432" }, proxy, { 8, 90, "cache:6379" });
	EXPECT(ALERT, 140, { 7, 50, "db:5432" }, { 6, 90, "127.0.0.1:9000", .server = "other" });
}

static void a_worker_whose_wait_is_not_known_yet_goes_with_those_before_it(void **state)
{
	EXPECT(ALERT, 100, { 7, 50, "db:5432", .parent_pid = 2 });
	EXPECT(NONE, 160, { 8, 120, .parent_pid = 2 });
	EXPECT(ALERT, 170, { 9, 130, "cache:6379", .parent_pid = 2 });
}

static void workers_in_one_place_are_one_incident_and_strangers_are_not(void **state)
{
	EXPECT(ALERT, 100, { 7, 50, .parent_pid = 2 });
	EXPECT(NONE, 160, { 8, 120, .parent_pid = 2 });
	EXPECT(ALERT, 170, { 8, 120, .parent_pid = 2 }, { 9, 120, .parent_pid = 3 });
}

static void it_recovers_once_after_a_lull_and_may_then_begin_again(void **state)
{
	EXPECT(ALERT, 100, { 7, 50 });
	EXPECT(NONE, 120, { 0 });
	EXPECT(RECOVERY, 140, { 0 });
	EXPECT(NONE, 200, { 0 });
	EXPECT(ALERT, 260, { 7, 210 });
}

static void it_lasts_while_the_holder_has_not_moved(void **state)
{
	EXPECT(ALERT, 100, { 5, 10, .holds = true }, { 7, 50 });
	EXPECT(NONE, 300, { 5, 10, .holds = true });
	EXPECT(NONE, 400, { 5, 10, .holds = true }, { 8, 350 });
	EXPECT(RECOVERY, 460, { 5, 410, .holds = true });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(equal_ids_on_two_hosts_are_two_hangs, forget),
		cmocka_unit_test_setup(all_that_wait_for_one_peer_are_one_incident, forget),
		cmocka_unit_test_setup(a_proxy_goes_with_one_hang_of_its_server_and_hides_no_other,
				       forget),
		cmocka_unit_test_setup(
			a_worker_whose_wait_is_not_known_yet_goes_with_those_before_it, forget),
		cmocka_unit_test_setup(workers_in_one_place_are_one_incident_and_strangers_are_not,
				       forget),
		cmocka_unit_test_setup(it_recovers_once_after_a_lull_and_may_then_begin_again,
				       forget),
		cmocka_unit_test_setup(it_lasts_while_the_holder_has_not_moved, forget),
	};
	close(mkstemp(path));
	int failed = cmocka_run_group_tests(tests, NULL, NULL);
	unlink(path);
	return failed;
}
